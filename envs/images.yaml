# The folder source. pyarrow and charset-normalizer read a table of image files.
channels:
  - conda-forge
dependencies:
  - python=3.12
  - pip
  - pip:
      - charset-normalizer
      - isal
      - llvmlite
      - numpy>=2.4,<2.5
      - pic-scale>=0.7.12,<0.8
      - pillow
      - pillow-heif
      - protobuf
      - pyarrow
      - simplejpeg
