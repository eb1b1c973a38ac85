format: jb-book
root: index
parts:
  - caption: Start here
    chapters:
      - file: book/findings
      - file: book/methods
  - caption: The studies
    chapters:
      - file: notebooks/icu
      - file: notebooks/crt
      - file: notebooks/care
  - caption: Use it
    chapters:
      - file: book/reference/rerun
      - file: book/own-data/index
        sections:
          - file: book/own-data/files
          - file: book/own-data/icu
          - file: book/own-data/crt
          - file: book/own-data/corrections
          - file: book/own-data/care
          - file: book/own-data/models
      - file: book/reference/publishing
  - caption: Check it
    chapters:
      - file: book/reference/record
      - file: book/reference/provenance
      - file: book/reference/text-rules
      - file: book/reference/released
      - file: book/tripod/icu
      - file: book/tripod/crt
      - file: book/reference/speed
  - caption: Look it up
    chapters:
      - file: book/reference/glossary
      - file: book/reference/sources
      - file: book/reference/library
        sections:
          - file: book/api/icu
          - file: book/api/crt
          - file: book/api/care
          - file: book/api/evaluation
          - file: book/api/tables
          - file: book/api/audit
          - file: book/api/report
          - file: book/api/runtime
