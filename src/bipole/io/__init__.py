"""Files: images, video, flow, events, tables and result folders."""
