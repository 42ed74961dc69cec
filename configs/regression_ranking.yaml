# Every ranker and protocol at fixed parameters, for `tarsbench check` against data/expected-ranking.csv.
datasets: [demo]
protocols: [cl, to, loo, {name: too, sample: 2000, refits: 3}]
metrics: [ndcg@10, recall@100]
models:
  - popular
  - trending
  - repeat
  - item-knn
  - rp3beta
  - ease
  - ials
  - {name: sasrec, params: {epochs: 3, device: cpu}}
  - trail
  - biases
  - {name: biases, label: biases-by-interest, by: interest}
