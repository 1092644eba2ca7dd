vars: [graph.yaml]
params: [params.yaml]

stages:
  code:
    desc: Fingerprint the code that each stage runs, and fill in the settings' defaults
    cmd: spi stage code
    always_changed: true
    outs:
      - artifacts/code: {cache: false}
      - artifacts/settings: {cache: false}

  validate:
    desc: Split the imported chats and check them
    cmd: spi stage validate
    deps:
      - data/chats
      - artifacts/code/validate
      - artifacts/settings/corpus
    outs: [artifacts/corpus/train, artifacts/corpus/test, artifacts/corpus/origin.json, artifacts/corpus/checks.json]
    metrics: [artifacts/corpus/metrics/validate.json]
    plots: [artifacts/corpus/plots/lengths.csv]

  encode:
    desc: Have the pretrained encoder read a sample of the training lines
    cmd: spi stage encode
    deps:
      - artifacts/corpus/train
      - artifacts/code/encode
      - artifacts/settings/encoder
    outs:
      - artifacts/encoded: {persist: true}
    metrics: [artifacts/signals/metrics/encode.json]

  signals:
    desc: Teach each signal from its examples, and distil the student that scores them
    cmd: spi stage signals
    deps:
      - data/signals
      - artifacts/corpus/train
      - artifacts/encoded
      - artifacts/code/signals
    outs: [artifacts/signals/student, artifacts/signals/lesson]
    metrics: [artifacts/signals/metrics/signals.json]

  normalise:
    desc: Apply the thesis's rules and fit the vocabulary
    cmd: spi stage normalise
    deps:
      - artifacts/corpus/train
      - artifacts/code/normalise
      - artifacts/settings/lstm.vocabulary
    outs: [artifacts/lstm/vocabulary.txt, artifacts/lstm/encoded.parquet]
    metrics: [artifacts/lstm/metrics/normalise.json]
    plots: [artifacts/lstm/plots/coverage.csv]

  language_model:
    desc: Train the LSTM language model
    cmd: spi stage language_model
    deps:
      - artifacts/lstm/vocabulary.txt
      - artifacts/lstm/encoded.parquet
      - artifacts/code/language_model
      - artifacts/settings/seed
      - artifacts/settings/lstm.language_model
    outs: [artifacts/lstm/language_model.safetensors]
    metrics: [artifacts/lstm/metrics/language_model.json]
    plots: [artifacts/lstm/plots/language_model.csv]

  vectorise:
    desc: Turn each message into its last hidden state
    cmd: spi stage vectorise
    deps:
      - artifacts/lstm/encoded.parquet
      - artifacts/lstm/language_model.safetensors
      - artifacts/code/vectorise
    outs: [artifacts/lstm/vectors.safetensors]
    metrics: [artifacts/lstm/metrics/vectorise.json]
    plots: [artifacts/lstm/plots/vector_norms.csv]

  conversations:
    desc: Train the classifier of suspicious conversations
    cmd: spi stage conversations
    deps:
      - artifacts/corpus/train
      - artifacts/lstm/encoded.parquet
      - artifacts/lstm/vectors.safetensors
      - artifacts/code/conversations
      - artifacts/settings/seed
      - artifacts/settings/lstm.conversations
    outs: [artifacts/lstm/classifier.safetensors]
    metrics: [artifacts/lstm/metrics/conversations.json]
    plots: [artifacts/lstm/plots/conversations.csv]

  participants:
    desc: Train fastText on predators, victims and others, and assemble the detector
    cmd: spi stage participants
    deps:
      - artifacts/corpus/train
      - artifacts/lstm/vocabulary.txt
      - artifacts/lstm/encoded.parquet
      - artifacts/lstm/language_model.safetensors
      - artifacts/lstm/classifier.safetensors
      - artifacts/code/participants
      - artifacts/settings/seed
      - artifacts/settings/lstm.conversations.part
      - artifacts/settings/lstm.participants
    outs: [artifacts/lstm/detector, artifacts/lstm/validation]
    metrics: [artifacts/lstm/metrics/participants.json]
    plots: [artifacts/lstm/plots/participants.csv]

  fit:
    foreach: ${fitted_in_one_stage}
    do:
      desc: Train the detector, with cross-validation
      cmd: spi stage fit ${key}
      deps:
        - artifacts/corpus/train
        - artifacts/encoded
        - artifacts/signals/student
        - artifacts/code/fit
        - "artifacts/code/${key}-detector"
        - artifacts/settings/${item}
      outs: ["artifacts/${key}/detector", "artifacts/${key}/validation"]
      metrics: ["artifacts/${key}/metrics/fit.json"]
      plots: ["artifacts/${key}/plots/fit.csv"]

  baselines:
    desc: Fit the length and TF-IDF baselines
    cmd: spi stage baselines
    deps:
      - artifacts/corpus/train
      - artifacts/code/baselines
    outs: [artifacts/baselines/model]
    metrics: [artifacts/baselines/metrics/baselines.json]

  calibrate:
    foreach: ${detectors}
    do:
      desc: Choose probabilities and thresholds on validation data, and write the model
      cmd: spi stage calibrate ${key}
      deps:
        - artifacts/corpus/train
        - artifacts/corpus/origin.json
        - artifacts/${key}/detector
        - artifacts/${key}/validation
        - artifacts/baselines/model
        - artifacts/encoded
        - artifacts/signals/student
        - artifacts/signals/lesson
        - artifacts/code/calibrate
        - artifacts/code/${key}-detector
        - artifacts/settings/seed
        - artifacts/settings/corpus
        - artifacts/settings/thresholds
        - artifacts/settings/${item}
      outs: ["artifacts/${key}/model"]
      metrics: ["artifacts/${key}/metrics/validation.json"]
      plots: ["artifacts/${key}/plots/calibration.csv"]

  evaluate:
    foreach: ${detectors}
    do:
      desc: Measure the model on the test split
      cmd: spi stage evaluate ${key}
      deps:
        - artifacts/corpus/test
        - "artifacts/${key}/model"
        - artifacts/code/evaluate
        - artifacts/settings/evaluation
      metrics: ["artifacts/${key}/metrics/test.json"]
      plots:
        - artifacts/${key}/plots/precision_recall.csv
        - artifacts/${key}/plots/test_calibration.csv
        - artifacts/${key}/plots/recall_by_messages.csv

  benchmark:
    foreach: ${added}
    do:
      desc: Train and measure a paper's system, and a stronger model
      cmd: spi stage benchmark ${item}
      deps:
        - "data/benchmarks/${item}"
        - artifacts/code/benchmark
        - "artifacts/code/${item}-benchmark"
        - artifacts/settings/seed
        - artifacts/settings/encoder
        - artifacts/settings/benchmarks.${item}
      outs: ["artifacts/benchmarks/${item}/models", "artifacts/benchmarks/${item}/tables"]
      metrics: ["artifacts/benchmarks/${item}/metrics/models.json"]
      plots: ["artifacts/benchmarks/${item}/plots"]

plots:
  - artifacts/corpus/plots/lengths.csv: {x: messages, y: conversations}
  - artifacts/lstm/plots/coverage.csv: {x: words, y: coverage}
  - artifacts/lstm/plots/language_model.csv: {x: epoch, y: [train_perplexity, validation_perplexity]}
  - artifacts/lstm/plots/vector_norms.csv: {x: words, y: norm}
  - artifacts/lstm/plots/conversations.csv: {x: epoch, y: [train_loss, validation_average_precision]}
  - Precision and recall on validation data:
      x: recall
      y:
        artifacts/lstm/plots/participants.csv: precision
        artifacts/maxent/plots/fit.csv: precision
        artifacts/evidence/plots/fit.csv: precision
  - Precision and recall on the test split, with the baselines:
      x: recall
      y:
        artifacts/lstm/plots/precision_recall.csv: model
        artifacts/maxent/plots/precision_recall.csv: model
        artifacts/evidence/plots/precision_recall.csv: [model, tfidf, length]
  - Calibration on validation data:
      x: predicted
      y:
        artifacts/lstm/plots/calibration.csv: observed
        artifacts/maxent/plots/calibration.csv: observed
        artifacts/evidence/plots/calibration.csv: observed
  - Calibration on the test split:
      x: predicted
      y:
        artifacts/lstm/plots/test_calibration.csv: observed
        artifacts/maxent/plots/test_calibration.csv: observed
        artifacts/evidence/plots/test_calibration.csv: observed
  - Recall by messages written:
      template: bar_horizontal
      x: recall
      y:
        artifacts/lstm/plots/recall_by_messages.csv: messages
        artifacts/maxent/plots/recall_by_messages.csv: messages
        artifacts/evidence/plots/recall_by_messages.csv: messages
