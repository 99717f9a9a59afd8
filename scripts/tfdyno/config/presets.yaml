# What each preset puts in place of a null.
smoke:
  replicates: 1
  kernel: { sizes: [256], digits: 100, seconds: 0.02 }
  pipeline: { rows: [10], records: 500, shards: [1], models: [mlp], seconds: 0.02 }
  training: { models: [cnn], epochs: 2, steps: 4 }
  records: { size: 2MB, gzip_size: 1MB, examples: 1000, seconds: 0.05 }
quick:
  replicates: 5
  kernel: { sizes: [256, 2048, 10000], digits: 60000, seconds: 0.2 }
  pipeline: { rows: [100, 1000], records: 20000, shards: [1, 100], models: [cnn, mlp], seconds: 0.2 }
  training: { models: [cnn, mlp], epochs: 2, steps: 32 }
  records: { size: 200MB, gzip_size: 20MB, examples: 60000, seconds: 0.5 }
full:
  replicates: 7
  kernel: { sizes: [256, 512, 1024, 2048, 4096, 10000], digits: 60000, seconds: 1 }
  pipeline:
    { rows: [100, 1000], records: 120000, shards: [1, 4, 100, 1000], models: [cnn, mlp], seconds: 2 }
  training: { models: [cnn, mlp], epochs: 4, steps: all }
  records: { size: 2GB, gzip_size: 2GB, examples: 60000, seconds: 3 }
