# Drift without each of its parts.
datasets: [ml-100k]
protocols: [cl, to, too]
seeds: [0, 1, 2, 3, 4]
models:
  - {name: drift-gibbs, label: gibbs, skip: &online {protocol: too}}
  - {name: drift-gibbs, label: gibbs no user drifts, params: {user_drifts: []}, skip: *online}
  - {name: drift-gibbs, label: gibbs no item drifts, params: {item_drifts: []}, skip: *online}
  - {name: drift-gibbs, label: gibbs no ages, params: {ages: false}, skip: *online}
  - {name: drift-gibbs, label: gibbs no co-rating, params: {co_rating: 0}, skip: *online}
  - {name: drift-gibbs, label: gibbs no attributes, params: {attributes: 0}, skip: *online}
  - {name: drift-gibbs, label: gibbs no factors, params: {factors: 0}, skip: *online}
  - {name: drift-gibbs, label: gibbs one chain, params: {chains: 1, blocks: 24}, skip: *online}
  - {name: drift-gibbs, label: gibbs gaussian, params: {likelihood: gaussian}, skip: *online}
  - {name: drift, skip: &batch [{protocol: cl}, {protocol: to}]}
  - {name: drift, label: drift rare revisits, params: {growth: 1}, skip: *batch}
  - {name: drift, label: drift short revisits, params: {revisit_sweeps: 20}, skip: *batch}
  - {name: drift, label: drift no plain filter, params: {plain_share: 0}, skip: *batch}
  - {name: drift, label: drift no context, params: {context_variance: 0, context_walk: 0}, skip: *batch}
  - {name: drift, label: drift no drifts, params: {user_drifts: [], item_drifts: [], user_walk: 0}, skip: *batch}
  - {name: drift, label: drift no co-rating, params: {co_rating: 0}, skip: *batch}
  - {name: drift-filter, label: filter, skip: *batch}
  - name: drift-filter
    label: filter no drifts
    params: {mood_variance: 0, burst_variance: 0, streak_variance: 0, hype_variance: 0, user_walk: 0, item_walk: 0, factor_walk: 0}
    skip: *batch
  - {name: drift-filter, label: filter no context, params: {context_variance: 0, context_walk: 0}, skip: *batch}
  - {name: drift-filter, label: filter no attributes, params: {user_attributes: 0, item_attributes: 0}, skip: *batch}
  - {name: drift-filter, label: filter no factors, params: {factors: 0}, skip: *batch}
  - {name: drift-filter, label: filter gaussian, params: {likelihood: gaussian}, skip: *batch}
