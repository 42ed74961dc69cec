# The main job: stream MovieLens-100k through NHM.
datasets: [ml-100k]
protocols: [too]
ties: sequential # the paper's rule: rows with equal timestamps follow the file's order
models: [nhm]
published: # Chen and Lin (2019), Tables 2 and 3
  ml-100k:
    too:
      nhm: {rmse: 0.952, mae: 0.756}
