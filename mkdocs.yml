site_name: eqdisc
site_description: Find the equation behind a table of data
theme: readthedocs
extra_css: [extra.css]
strict: true
validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn
exclude_docs: |
  tools/
  tutorial-plugin/
nav:
  - index.md
  - Guide:
      - trust.md
      - files.md
      - knowledge.md
      - formulas.md
      - noise.md
      - output.md
      - dynamics.md
      - fields.md
      - methods.md
      - scale.md
      - migrating.md
  - Tutorials:
      - tutorial.md
      - lorenz96.md
      - turbulence.md
      - worked-example.md
  - Reference:
      - glossary.md
      - api.md
      - cli.md
      - grids.md
      - model-file.md
      - details.md
      - benchmarks.md
  - Extending:
      - plugins.md
      - architecture.md
      - engine.md
