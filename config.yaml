# Every option, with its default. To change one, put it in a config.yaml in your work directory,
# or pass `--set KEY=VALUE`. Where the default is null, "preset" says that the preset decides.

label: null # the machine's name in the results; null is its host name
preset: quick # smoke, quick or full
seed: 0 # for the held-out split, the random images, the weights and the data order
studies: null # one or more of kernel, training, pipeline and records; null is all
devices: [cpu, gpu] # without a GPU, its rows are skipped
replicates: null # fresh processes a case; preset
again: false # measure even what has a valid result

data:
  source: sample # sample (5,000 MNIST digits), tfds or idx
  path: null # idx: the folder of IDX files; tfds: the data directory, if not TFDS's own
  name: mnist # tfds: the data set

shards:
  count: 10 # files a split, unless records or size is set
  records: null # records a file
  size: null # the most a file holds before compression, such as 200MB
  assign: contiguous # contiguous, round-robin or hash
  compression: none # of data/shards: none, gzip or zlib; TFDS opens only none
  index: false # write a DALI index beside each shard

preprocess:
  filter: smooth # smooth (the 3x3 mean) or none

kernel:
  sizes: null # sides of the square float32 images; preset
  digits: null # 28x28 uint8 images in the batch, or 0 for no batch; preset
  seconds: null # how long a replicate repeats each case; preset

training:
  models: null # cnn, mlp; preset
  modes: [eager, graph]
  epochs: null # 2 or more, as the first is not steady; preset
  steps: null # an epoch, or `all` for the whole training split; preset
  batch_size: 128

pipeline:
  rows: null # numbers of rows that a function is mapped over; preset
  records: null # how many records are read; preset
  shards: null # shard counts to try besides 10; preset
  models: null # whose training step the input is compared with: cnn, mlp; preset
  seconds: null # how long a replicate repeats each case; preset
  function: null # your own map function, as file.py:function
  input_shape: null # of one float32 input of that function, such as [28, 28]
  files: null # a glob of your own TFRecords

records:
  size: null # of the file that is split; preset
  gzip_size: null # of the file that is split into gzip shards; preset
  examples: null # how many Examples are created; preset
  seconds: null # a replicate repeats each case until it has taken this long; preset
