# The deps only make `dvc repro` start with the stage that says how to add data. spi then removes them.
# DVC would take a file with one dep for an import.
deps:
- path: artifacts/code
- path: artifacts/settings
outs:
- path: data
  hash: md5
