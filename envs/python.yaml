# The fingerprint and the collection of results need only the standard library.
channels:
  - conda-forge
dependencies:
  - python=3.12
