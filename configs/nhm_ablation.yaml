# What each part of NHM is worth.
datasets: [ml-100k]
protocols: [cl, to, too]
ties: sequential # the paper's rule: rows with equal timestamps follow the file's order
seeds: [0, 1, 2]
models:
  - nhm
  - {name: nhm, label: untrained, params: {learning_rate: 0}}
  - {name: nhm, label: literal head, params: {head: literal}}
  - {name: nhm, label: gamma target, params: {target: gamma}}
  - {name: nhm, label: literal paper, params: {head: literal, target: gamma, temper: 1, online_temper: 1}}
  - {name: nhm, label: gru, params: {cell: gru}}
  - {name: nhm, label: order 1, params: {order: 1}}
  - {name: nhm, label: order 2, params: {order: 2}}
  - {name: nhm, label: order 4, params: {order: 4}}
  - {name: nhm, label: order 5, params: {order: 5}}
  - {name: nhm, label: unit second, params: {time_unit: 1}}
  - {name: nhm, label: unit hour, params: {time_unit: 3600}}
  - {name: nhm, label: unit day, params: {time_unit: 86400}}
  - {name: nhm, label: no gaps, params: {time_gaps: false}}
  - {name: nhm, label: lag 4, params: {lag: 4}, skip: &batch [{protocol: cl}, {protocol: to}]}
  - {name: nhm, label: lag all, params: {lag: all}, skip: *batch}
  - biases
