# Every setting of this workspace. Any may be left out. Changing one reruns only the stages that read it.
format: 3               # The version of this workspace's layout. Leave it as it is.
seed: 7

corpus:
  test_share: 0.2       # Carved from the data when no test split was added.
  folds: 5              # Training data is dealt into folds; held-out folds are the validation data.
  min_positives: 10     # With fewer positive or negative training authors than this, a model is unmeasured.

encoder:                # It teaches during training. Scoring never needs it.
  name: intfloat/e5-small-v2    # A Hugging Face name, fetched once, or a folder. Null trains without one.
  tokens: 500000        # It reads a sample of the training lines with about this many tokens.

lstm:
  vocabulary:
    min_count: 10
    max_size: 20000
  language_model:
    units: 200
    steps: 35
    batch: 64
    epochs: 2
    max_tokens: 8000000 # Over all epochs. A larger corpus gives each epoch another sample.
    learning_rate: 0.003
  conversations:
    units: 200
    part: 100           # Longer conversations are read in parts of this many messages.
    epochs: 8
    negatives: 5000     # Ordinary parts drawn for each epoch.
    learning_rate: 0.002
  participants:
    dimensions: 50
    max_words: 500
    buckets: 200000     # Word pairs are hashed into this many rows.
    epochs: 15
    learning_rate: 0.5

maxent:
  features: [SLEX, OLEX, CTYPE, LTYPE, TTAKE]   # CLEX is the other one. `spi ablation` compares them.
  c: 1.0                # Inverse strength of regularisation, as in scikit-learn.

evidence:
  passage: 20           # Context is read in passages of at most this many messages.
  l1: 1.0               # Penalties on the weights of a line's letters.
  l2: 0.3
  topic_c: 10.0
  role_c: 2.0
  voice_c: 10.0

thresholds:
  fixed: null           # An author score, such as `spi score --budget` prints. It takes effect at once.
  min_precision: null   # Null takes the best F0.5. A number takes the most recall at that precision.
  budget: 0.01          # An unmeasured model flags this share of authors, unless a threshold is set.
  ordinary_lines: 0.75  # A flagged author's line is flagged if it outscores this share of innocent lines.

evaluation:
  prevalence: 0.0001    # The share of positive authors that you expect in live traffic.

promotion:
  floor: 0.5            # The least average precision with which a model replaces a champion.
  margin: 0.02          # The most that it may fall short of the champion's, at the lower 95% bound.
  flag_margin: 0.05     # Likewise for F0.5 at the threshold.
  min_positives: 20     # It waits until so many positives, tested or confirmed, are new to both models.
  shadow_share: 0.2     # Of the people whom only a waiting challenger flags, this share get a blind case.
  wait_for_person: false

schedules:              # Cron, in UTC. Null leaves a flow to be started by hand.
  train: "0 3 * * *"
  score: "*/5 * * * *"
  monitor: "30 6 * * *"
  benchmark: "0 4 * * 0"

inbox:
  settle_seconds: 30    # A file waits until it has not changed for this long.
  columns: {}           # As --columns, for example {author: from}.
  dates: null           # As --dates: day-first, month-first or year-first.
  silence: 25           # As --silence.

cluster:                # Where the scoring flow examines conversations. By default, in its own process.
  workers: null         # A number of local Dask workers, or
  scheduler: null       # the address of a Dask scheduler,
  shards: null          # with a folder or fsspec URL that all of its workers reach.

drift:
  window_hours: 24
  min_authors: 100      # Fewer recent authors than this give no verdict.
  ratio: 4              # Volume and flag rate alert when off by this factor.
  rise: 0.15            # The shares of unknown words and unreadable lines alert when up by this much.
  score_shift: 0.25     # The population stability index of author scores.

review:
  budget: null          # Cases a day. spi then sets the threshold from recent traffic, in place of `fixed`.
  sample: 1             # Random checks are one case in ten, and at most this share of people.
  retention_days: null  # Scored chat that is not held expires after this long. Null keeps it.

service:
  max_body_mb: 2
  requests_per_second: 2000

benchmarks:
  imdb:
    models: [best, fasttext, lstm]
    vocabulary: {min_count: 10, max_size: 20000}
    language_model: {units: 200, steps: 50, batch: 64, epochs: 2, max_tokens: 20000000, learning_rate: 0.003}
    classifier: {units: 200, part: 70, epochs: 6, negatives: 25000, learning_rate: 0.0005}
    fasttext: {dimensions: 50, max_words: 500, buckets: 200000, epochs: 15, learning_rate: 0.5}
  sms:
    splits: 10
    epochs: 200         # The most that a perceptron trains for.
    blocked: 0.001      # The share of ham that the best model may flag in cross-validation.
  profiling:
    tokens: 3000        # Of each kind, in each dictionary.
    rounds: 1000        # Of each refiner.
