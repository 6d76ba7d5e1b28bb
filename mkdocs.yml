site_name: skepd
use_directory_urls: false
theme:
  name: readthedocs
  highlightjs: false
nav:
  - index.md
  - audit.md
  - regression.md
  - Train through them:
      - training.md
      - estimators.md
      - skorch.md
      - scaling.md
      - deployment.md
  - Get them reviewed:
      - review.md
      - report.md
      - command.md
      - files.md
      - answering.md
      - checked-rows.md
      - annotators.md
  - Check a score:
      - true-scores.md
      - diagnostics.md
      - copies.md
      - label-noise.md
  - Sleep:
      - sleep-and-ecg.md
      - scorings.md
      - lab-study.md
  - Reference:
      - method.md
      - limits.md
      - from-cleanlab.md
      - upgrading.md
      - api.md
      - architecture.md
  - Benchmarks:
      - benchmarks/real.md
      - benchmarks/checked-rows.md
      - benchmarks/accuracy.md
      - benchmarks/harm.md
      - benchmarks/regression.md
      - benchmarks/crowds.md
      - benchmarks/speed.md
      - benchmarks/review.md
      - benchmarks/embeddings.md
      - benchmarks/standouts.md
      - benchmarks/apnea.md
      - benchmarks/diagnostics.md
      - benchmarks/copies.md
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
