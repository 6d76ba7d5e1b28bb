site_name: skepd
use_directory_urls: false
theme:
  name: readthedocs
  highlightjs: false
nav:
  - index.md
  - review.md
  - method.md
  - parameters.md
  - audit.md
  - checked-rows.md
  - estimators.md
  - skorch.md
  - scaling.md
  - sleep-and-ecg.md
  - scorings.md
  - lab-study.md
  - diagnostics.md
  - label-noise.md
  - from-cleanlab.md
  - limits.md
  - Benchmarks:
      - benchmarks/accuracy.md
      - benchmarks/harm.md
      - benchmarks/speed.md
      - benchmarks/apnea.md
      - benchmarks/diagnostics.md
      - benchmarks/review.md
  - api.md
  - architecture.md
extra_css: [tables.css]
validation:
  omitted_files: warn
  anchors: warn
  unrecognized_links: warn
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            docstring_section_style: list
            show_root_heading: true
            show_source: false
            merge_init_into_class: true
            separate_signature: true
