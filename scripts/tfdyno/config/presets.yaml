# What each preset puts in place of a null.
smoke:
  replicates: 1
  timeout: 600
  cluster: { time: 15, memory: 3GiB }
  data: { source: sample }
  kernel: { sizes: [256], digits: 100, seconds: 0.02 }
  pipeline: { rows: [10], records: 500, shards: [1], models: [mlp], seconds: 0.02 }
  training:
    models: [cnn]
    modes: [eager, graph]
    epochs: 2
    steps: 4
    batch_size: [128]
    steps_per_execution: [1]
    precision: [float32]
    classic: false
  records: { size: 2MB, gzip_size: 1MB, examples: 1000, seconds: 0.05 }
quick:
  replicates: 5
  timeout: 1800
  cluster: { time: 60, memory: 6GiB }
  data: { source: sample }
  kernel: { sizes: [256, 2048, 10000], digits: 60000, seconds: 0.2 }
  pipeline: { rows: [100, 1000], records: 10000, shards: [1, 100], models: [cnn, mlp], seconds: 0.2 }
  training:
    models: [cnn, mlp]
    modes: [eager, graph, xla@gpu]
    epochs: 2
    steps: 32
    batch_size: [128]
    steps_per_execution: [1]
    precision: [float32]
    classic: false
  records: { size: 100MB, gzip_size: 10MB, examples: 60000, seconds: 0.5 }
full:
  replicates: 7
  timeout: 14400
  cluster: { time: 1440, memory: 24GiB }
  data: { source: tfds }
  kernel: { sizes: [256, 512, 1024, 2048, 4096, 10000], digits: 60000, seconds: 1 }
  pipeline:
    { rows: [100, 1000], records: 120000, shards: [1, 4, 100, 1000], models: [cnn, mlp], seconds: 2 }
  training:
    models: [cnn, mlp, resnet@gpu]
    modes: [eager, graph, xla]
    epochs: 3
    steps: all
    batch_size: [128, 32, 512]
    steps_per_execution: [1, 16]
    precision: [float32, mixed_float16]
    classic: true
  records: { size: 2GB, gzip_size: 2GB, examples: 60000, seconds: 3 }
