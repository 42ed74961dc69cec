# Trail on every event of each stream.
datasets: [ml-100k, ml-1m, ciao, movietweetings]
protocols: [too, {name: too, label: too-last-tenth, score_from: 90}]
metrics: [ndcg@10]
models: [trail]
