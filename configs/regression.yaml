# Every model and protocol at fixed parameters, for `tarsbench check` against data/expected-*.csv.
datasets: [ml-100k]
protocols: [cl, to, too]
models:
  - mean
  - biases
  - pmf
  - twcf
  - ckf
  - {name: rrn, params: {device: cpu}, refits: 2}
  - nhm
  - user-cf
  - time-cf
  - {name: cnn, params: {device: cpu}, refits: 2}
  - {name: tcpr, params: {device: cpu}, refits: 2}
  - {name: drift, params: {chains: 1, blocks: 3, growth: 1, revisit_sweeps: 30}}
  - drift-filter
  - {name: drift-gibbs, refits: 2}
