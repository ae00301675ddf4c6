site_name: semnet
site_description: Predict how boundedly rational people behave in multi-stage games.
site_dir: build/site
use_directory_urls: false

theme:
  name: material
  font: false
  features: [content.code.copy, navigation.footer, navigation.sections]
  palette:
    - media: "(prefers-color-scheme: light)"
      scheme: default
    - media: "(prefers-color-scheme: dark)"
      scheme: slate

extra_css: [wide.css]

hooks: [scripts/manual.py]

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: null
            filters: ["!^_"]
            heading_level: 3
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_root_full_path: false
            show_root_heading: true
            show_signature_annotations: true
            show_source: false

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true
      toc_depth: 3

validation:
  anchors: warn

nav:
  - Start:
      - Overview: index.md
      - Tutorial: tutorial.md
      - Choosing a concept and a method: choosing.md
  - Games:
      - Declaring games: declaring.md
      - Testing a game: testing.md
      - Linear-quadratic games: linear.md
      - Populations: populations.md
      - Bundled games: games.md
      - Games from other tools: formats.md
      - Simulation: engine.md
      - Queries: queries.md
      - Drawing: drawing.md
      - RL environments: environments.md
  - Solving:
      - Concepts and solutions: solving.md
      - Equilibria: equilibria.md
      - Exact answers: exact.md
      - The default learner: learner.md
      - Continuous actions: continuous.md
      - Riccati equations: riccati.md
      - Saving and resuming: files.md
      - Reports: report.md
      - Sweeps: sweeps.md
  - Data:
      - Logs: logs.md
      - Fitting: fitting.md
      - Predicting people: predicting.md
      - Level inference: levels.md
      - Identifying attackers: identification.md
      - Annealing: annealing.md
  - Studies:
      - The grid game: grid.md
      - A design study: design-study.md
      - The vehicle: vehicle.md
  - Reference:
      - Command line: command-line.md
      - API: api.md
      - Performance: performance.md
      - Timing every operation: operations.md
      - Adding a solver: extending.md
      - Architecture: architecture.md
