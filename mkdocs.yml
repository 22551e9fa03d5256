site_name: bipole
site_description: Set any vision model against people, and run cortical circuits on your own data.
strict: true
validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false
  features: [content.code.copy, navigation.tabs, navigation.footer, toc.integrate]
  palette: { primary: blue grey, accent: blue }

extra_css: [style.css]

markdown_extensions:
  - tables
  - pymdownx.highlight
  - pymdownx.superfences
  - pymdownx.snippets: { check_paths: true }
  - toc: { permalink: true }

hooks: [docs/commands.py]
exclude_docs: "*.py\n__pycache__/"

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_bases: false
            separate_signature: true
            show_signature_annotations: true
            show_overloads: false
            docstring_section_style: list
            members_order: source

nav:
  - Start: index.md
  - Tutorials:
      - tutorials/crowding.md
      - tutorials/illusions.md
      - tutorials/observers.md
      - tutorials/files.md
      - tutorials/circuit.md
  - How-to guides:
      - Test a model:
          - how-to/battery.md
          - how-to/crowding.md
          - how-to/displays.md
          - how-to/observers.md
          - how-to/occlusion.md
          - how-to/sweeps.md
      - Analyse your files:
          - how-to/contours.md
          - how-to/texture.md
          - how-to/grouping.md
          - how-to/flow.md
          - how-to/hazards.md
          - how-to/events.md
      - Build on bipole:
          - how-to/circuits.md
          - how-to/motion.md
          - how-to/spiking.md
          - how-to/paradigm.md
  - Explanations:
      - explanation/terms.md
      - explanation/comparison.md
      - explanation/limits.md
      - Methods and models:
          - explanation/battery.md
          - explanation/crowding.md
          - explanation/column.md
          - explanation/form.md
          - explanation/grouping.md
          - explanation/motion.md
          - explanation/flow.md
          - explanation/hazards.md
          - explanation/events.md
          - explanation/adaptation.md
      - Results:
          - results/scoreboard.md
          - results/networks.md
          - results/occlusion.md
          - results/grouping.md
          - results/form.md
          - results/motion.md
          - results/flow.md
          - results/hazards.md
          - results/events.md
          - results/spiking.md
          - results/speed.md
          - results/checks.md
      - The papers' figures:
          - figures/index.md
          - figures/uncrowding.md
          - figures/occlusion.md
          - figures/column.md
          - figures/kapadia.md
          - figures/texture.md
          - figures/aperture.md
          - figures/windmill.md
          - figures/motion-lesions.md
          - figures/curveball.md
          - figures/hysteresis.md
          - figures/event-windmill.md
          - figures/skew.md
  - Reference:
      - reference/api.md
      - reference/commands.md
      - reference/circuit.md
      - reference/parts.md
      - reference/conventions.md
      - reference/images.md
      - reference/credits.md
