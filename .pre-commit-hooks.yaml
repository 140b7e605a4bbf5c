- id: dslc-gen-check
  name: dslc gen --check
  description: Fail if the generated code is stale.
  entry: dslc gen --check
  language: python
  pass_filenames: false
  files: \.(rules|ops|toml|py)$

- id: dslc-fmt-check
  name: dslc fmt --check
  description: Fail if a rules file is not laid out canonically.
  entry: dslc fmt --check
  language: python
  files: \.(rules|ops)$
