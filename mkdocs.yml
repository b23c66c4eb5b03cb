site_name: eqdisc
site_description: Find the equation behind a table of data
theme: readthedocs
strict: true
validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn
exclude_docs: |
  tutorial-plugin/
nav:
  - Quick start: index.md
  - Guide:
      - methods.md
      - knowledge.md
      - formulas.md
      - noise.md
      - output.md
      - dynamics.md
      - fields.md
      - scale.md
      - migrating.md
  - Tutorials:
      - tutorial.md
      - lorenz96.md
      - turbulence.md
      - worked-example.md
  - Reference:
      - api.md
      - cli.md
      - files.md
      - model-file.md
      - benchmarks.md
  - Extending:
      - plugins.md
      - architecture.md
      - engine.md
