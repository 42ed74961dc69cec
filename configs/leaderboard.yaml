# Every model with its default parameters. A slow batch model would be fitted 99 times in TOO on ML-1M.
datasets: [ml-100k, ml-1m]
protocols: [cl, to, too]
models:
  - mean
  - biases
  - pmf
  - twcf
  - ckf
  - {name: rrn, skip: &slow {dataset: ml-1m, protocol: too}}
  - nhm
  - user-cf
  - time-cf
  - {name: cnn, skip: *slow}
  - {name: tcpr, skip: *slow}
  - drift
  - drift-filter
  - {name: drift-gibbs, skip: *slow}
