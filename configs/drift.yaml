# Each form of Drift where it belongs, over five seeds. In CL and TO, `drift` is `drift-gibbs`.
datasets: [ml-100k, ml-1m, epinions, epinions-slices, ciao, movietweetings]
protocols: [cl, to, too]
seeds: [0, 1, 2, 3, 4]
models:
  - {name: drift, skip: [{protocol: cl}, {protocol: to}]}
  - {name: drift-gibbs, skip: {protocol: too}}
  - {name: drift-filter, skip: [{protocol: cl}, {protocol: to}]}
  - {name: nhm, skip: [{dataset: ml-1m, protocol: cl}, {dataset: ml-1m, protocol: to}]}
  - biases
