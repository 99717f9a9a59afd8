# Every option, with its default. To change one, put it in a config.yaml in your work directory,
# or pass `--set KEY=VALUE`. Where the default is null, "preset" says that the preset decides.

label: null # the machine's name in the results; null is its host name
preset: quick # smoke, quick or full
seed: 0 # for the held-out split, the random images, the weights and the data order
studies: null # one or more of kernel, training, pipeline and records; null is all
devices: [cpu, gpu] # without a GPU, its rows are skipped
replicates: null # fresh processes a case; preset
timeout: null # seconds after which one replicate of a case fails; preset
again: false # measure even what has a valid result

data:
  source: null # sample (5,000 MNIST digits), tfds or idx; preset: sample, but tfds in full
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
  # With @gpu after its name, a built-in model or a mode is left out on the CPU.
  models: null # cnn, mlp, resnet, or your own as file.py:function; preset
  modes: null # eager, graph, xla; preset
  epochs: null # 2 or more, as the first is not steady; preset
  steps: null # an epoch at the first batch size, or `all` for the whole training split; preset
  # Three axes. The first values go together, and each further value is tried by itself.
  batch_size: null # preset
  steps_per_execution: null # not in eager mode; preset
  precision: null # on GPUs: float32, mixed_float16, mixed_bfloat16; preset
  target_accuracy: 0.9 # the report gives the time to reach it
  classic: null # add the well-known 12-epoch experiment; preset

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

cluster: # for `--profile slurm`
  # Each with partition, node or constraint, and with gpus, gpu_type, name and `each: node|gpu`.
  targets: null # such as [{partition: cpu}, {partition: gpu, gpus: 1}]; null finds one or two
  partition: null # of the jobs that measure nothing, and of targets that name none
  account: null
  gpu_type: null # as in `--gpus=TYPE:1`
  time: null # minutes for a timed job; preset
  memory: null # for a timed job, such as 16GB; preset
  exclusive: true # false where the site forbids it; the rows then say that the node was shared
  cores: 4 # of a timed job that is not exclusive
  scratch: null # a folder on each node's own disk, such as $SLURM_TMPDIR; null is $TMPDIR or /tmp
  environments: null # the folder for conda and its environments; null is ~/.cache/tfdyno

reshard: # for `tfdyno reshard`
  files: null # a glob or folder of your own TFRecords
  name: records # the shards go to data/resharded/NAME/
  shards: 100
  jobs: 8 # each takes a group of the files
  compression: null # none, gzip or zlib; null keeps the input's
