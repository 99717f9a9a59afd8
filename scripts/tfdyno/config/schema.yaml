$schema: https://json-schema.org/draft/2020-12/schema
type: object
additionalProperties: false
properties:
  label: { type: [string, "null"], minLength: 1 }
  preset: { enum: [smoke, quick, full] }
  seed: { type: integer, minimum: 0, maximum: 2147483647 }
  studies: { type: [array, "null"], minItems: 1, items: { enum: [kernel, training, pipeline, records] } }
  devices: { type: array, minItems: 1, items: { enum: [cpu, gpu] } }
  replicates: { type: [integer, "null"], minimum: 1 }
  again: { type: boolean }
  data:
    type: object
    additionalProperties: false
    properties:
      source: { enum: [sample, tfds, idx] }
      path: { type: [string, "null"], format: path }
      name: { type: string, minLength: 1 }
  shards:
    type: object
    additionalProperties: false
    properties:
      count: { type: integer, minimum: 1, maximum: 99999 }
      records: { type: [integer, "null"], minimum: 1 }
      size: { type: [string, "null"], format: size }
      assign: { enum: [contiguous, round-robin, hash] }
      compression: { enum: [none, gzip, zlib] }
      index: { type: boolean }
  preprocess:
    type: object
    additionalProperties: false
    properties:
      filter: { enum: [smooth, none] }
  kernel:
    type: object
    additionalProperties: false
    properties:
      sizes: { type: [array, "null"], minItems: 1, items: { type: integer, minimum: 3 } }
      digits: { type: [integer, "null"], minimum: 0, maximum: 65535 }
      seconds: { type: [number, "null"], exclusiveMinimum: 0, maximum: 3600 }
  pipeline:
    type: object
    additionalProperties: false
    properties:
      rows: { type: [array, "null"], minItems: 1, items: { type: integer, minimum: 2 } }
      records: { type: [integer, "null"], minimum: 1 }
      shards: { type: [array, "null"], minItems: 1, items: { type: integer, minimum: 1 } }
      models: { type: [array, "null"], minItems: 1, items: { enum: [cnn, mlp] } }
      seconds: { type: [number, "null"], exclusiveMinimum: 0, maximum: 3600 }
      function: { type: [string, "null"], format: function }
      input_shape:
        { type: [array, "null"], format: shape, minItems: 1, items: { type: integer, minimum: 1 } }
      files: { type: [string, "null"], format: path }
  training:
    type: object
    additionalProperties: false
    properties:
      models: { type: [array, "null"], minItems: 1, items: { enum: [cnn, mlp] } }
      modes: { type: array, minItems: 1, items: { enum: [eager, graph] } }
      epochs: { type: [integer, "null"], minimum: 2 }
      steps: { anyOf: [{ type: [integer, "null"], minimum: 1 }, { enum: [all] }] }
      batch_size: { type: integer, minimum: 1 }
  records:
    type: object
    additionalProperties: false
    properties:
      size: { type: [string, "null"], format: size }
      gzip_size: { type: [string, "null"], format: size }
      examples: { type: [integer, "null"], minimum: 1 }
      seconds: { type: [number, "null"], exclusiveMinimum: 0, maximum: 3600 }
