# The rankers with their default parameters. In TOO, a batch ranker is fitted 19 times, and sasrec 4 times.
datasets: [ml-100k, ml-1m, ciao, movietweetings]
protocols:
  - cl
  - to
  - loo
  - {name: too, sample: 20000, refits: 19}
  - {name: too, label: too-sequential, ties: sequential, sample: 20000, refits: 19}
metrics: [ndcg@10, recall@10]
models:
  - popular
  - trending
  - item-knn
  - rp3beta
  - ease
  - ials
  - {name: sasrec, refits: 4, skip: [{dataset: ml-1m, protocol: too}, {dataset: ml-1m, protocol: too-sequential}]}
  - trail
