# Trail without each of its parts.
datasets: [ml-100k, ml-1m, movietweetings]
protocols: [{name: too, sample: 30000}]
metrics: [ndcg@10]
models:
  - trail
  - {name: trail, label: no followers, params: {without: [followers]}}
  - {name: trail, label: no peers, params: {without: [peers]}}
  - {name: trail, label: no embeddings, params: {without: [embeddings]}}
  - {name: trail, label: no clocks, params: {without: [popularity, age, stars]}}
  - {name: trail, label: no attributes, params: {without: [attributes]}}
  - {name: trail, label: no network, params: {units: 0}}
