# The words of the contrastive paper's report. Each entry is a Jinja template.

introduction:
  - Cheng, "Enhancing Intelligent Anomaly Detection in Cloud Backend Systems through Contrastive
    Learning and Sensitivity Analysis", Journal of Computer Technology and Software 3(4), 2024. An
    encoder and a linear head are trained together, by cross-entropy and by a contrastive loss that
    draws windows of one class together. Its formulas are reconstructed from its prose. It names no
    encoder, window, split or length of training, so those are our choices.
  - The paper uses Yahoo S5, which may not be redistributed. The data named in each table stand in
    for it, so its findings are tested as directions, not digits. One model is fitted on the earlier
    part of every VM and tested on the later part, with no point adjustment. The paper promises
    detection with few labels, yet its method needs them all; the claims marked Extension are about
    ContrastiveDetector, which does not.

phrases:
  confirming: paired by VM, on the VMs that played no part in choosing the defaults

claims:
  auc:
    where: Table 1
    statement: The method reaches a high ROC-AUC on Yahoo S5.
    paper: 0.957.
    rule: Its ROC-AUC over seeds reaches that figure, less a margin of {{ margin }}.
  encoders:
    where: Table 1
    statement: It is ahead of an MLP, a 1D-CNN, an LSTM and a Transformer.
    paper: ROC-AUC 0.957 against 0.872, 0.896, 0.911 and 0.928.
    rule: Its lead in ROC-AUC over each, paired by VM, against the paper's lead over that rival.
    headline: lead in ROC-AUC over the rival that decides
  temperature: &peak
    where: "{{ sweep.where }}"
    statement: The best {{ sweep.title }} is {{ best }}.
    paper: all four metrics peak there, but it gives no values.
    rule: Its {{ heading }}, paired by VM, is above that at both ends of the sweep, and loses no
      more than the margin of {{ margin }} to any value between.
    headline: lead in {{ heading }} of {{ best }} over the {{ sweep.title }} that decides
  learning-rate:
    <<: *peak
    paper: 1e-5 is too slow and 1e-3 unstable, but it gives no values.
  negative-ratio:
    <<: *peak
    paper: F1 is 0.902 there, 0.889 at 0.5 and 0.891 at 4.
    headline: ""
  jitter-helps:
    where: Fig 5
    statement: A little jitter in the sampling times improves detection.
    paper: ROC-AUC is 0.954 without jitter and 0.957 at 10 %.
    rule: The ROC-AUC at 10 % minus that without jitter, paired by VM.
    headline: gain in ROC-AUC from 10 % jitter
  jitter-is-borne:
    where: Fig 5
    statement: More jitter does little harm.
    paper: ROC-AUC stays between 0.949 and 0.957 up to 30 %.
    rule: At no jitter tried does ROC-AUC lose more than {{ margin }}, paired by VM.

  contrastive-term:
    where: Ablation
    origin: ours
    statement: The contrastive term helps.
    paper: it has no ablation.
    rule: The lead in PR-AUC over the same encoder at lambda = 0, paired by VM. The margin is
      {{ margin }}.
  no-labels: &extension
    where: Extension
    origin: ours
    statement: With no labels it still finds incidents.
    paper: not tried.
    rule: The lead in PR-AUC over every variant of the rival, {{ confirming }}. The margin is
      {{ margin }}.
  five-labels: &times
    <<: *extension
    statement: With five labelled incidents and its default encoder, its PR-AUC is {{ times }} times
      that of the same encoder trained by cross-entropy alone.
    rule: Its PR-AUC minus {{ times }} times the rival's, {{ confirming }}. The rival takes
      unlabelled rows as healthy, or leaves them out. The margin is {{ margin }}.
  five-labels-cnn:
    <<: *times
    statement: With five labelled incidents and the paper's encoder, its PR-AUC is {{ times }} times
      that of the same encoder trained by cross-entropy alone.
    paper: not tried. We added this once the result with the default encoder was known.
  five-labels-contrastive-term:
    <<: *extension
    statement: With five labelled incidents the contrastive term itself helps.
  ahead-of-lightgbm:
    <<: *extension
    statement: With all labels it is ahead of LightGBM on window statistics.
  ahead-of-z-score:
    <<: *extension
    statement: With all labels it is ahead of the z-score.
  left-out:
    <<: *extension
    statement: It finds a kind of fault left out of training better than cross-entropy alone does.
    rule: The lead in PR-AUC on the kind left out, averaged over kinds. The margin is {{ margin }}.

sections:
  encoders:
    title: Against four encoders (Table 1)
    method: The baselines are trained by cross-entropy alone, on the same windows, sampler and
      budget, so {{ same_encoder }} is the proposed method at lambda = 0. {{ budget }}
    budget: &budget >
      Tests use the last {{ "{:.0%}".format(1 - options.train_share) }} of each VM's labelled rows,
      less the first {{ options.gap }}, or a fixed uniform sample of
      {{ "{:,}".format(options.most_windows) }} of them where there are more.
      {% if "epoch_steps" in model %}
      Training takes at most {{ "{:,}".format(model.epochs * model.epoch_steps) }} steps of
      {{ model.batch_size }} windows. A window has {{ model.window }} rows, and is faulty if
      {{ "its last" if model.window_label == "last" else "any" }} row is.
      {% endif %}
    balanced: On equally many healthy and faulty windows, as the paper's figures imply, with a
      threshold of 0.5.
    natural: At natural prevalence, with the threshold of best validation F1. PR-AUC is a mean over
      the VMs that have a test incident.

  sensitivity:
    title: Sensitivity (Fig 2-5)
    chart: "Detection against the {{ sweep.title }}, on equally many healthy and faulty windows ({{ sweep.where }}). {{ intervals }}"
    table: By {{ sweep.title }}.

  embeddings:
    title: Embeddings
    chart: >
      Test windows of each class, for the first seed: the first two principal components of their
      embeddings' directions, which are what the contrastive loss sees.

  few-labels:
    title: With few labels
    method: So many of the whole fleet's training incidents, drawn afresh for each seed, keep their
      labels, along with the healthy rows within {{ surroundings }} of them. All other rows are
      unlabelled, their incidents included. A set with fewer incidents has them all labelled.
      Defaults were tuned on the test rows of the 1st, 3rd... VM of each set, and the others confirm
      them. {{ budget }}
    budget: *budget
    chart: PR-AUC against the incidents labelled. {{ intervals }}
    table: By incidents labelled.
    no-labels: With no labels.
    five-labels: With five incidents, one encoder trained four ways. no-contrast has lambda = 0.
      cross-entropy also goes without augmentations and synthetic faults, and labelled-only without
      the unlabelled rows too. Those named -cnn have the paper's encoder.

  all-labels:
    title: With all labels
    all-labels: "{{ ours }}, with every label."
    rivals: >
      Its rivals on the same rows, with each VM z-scored first. LightGBM reads a row and the means
      and deviations of the window in its name.
      {% if options.labels is false %} The others get no labels.
      {% else %} The others use labels only to leave incidents out of training. {% endif %}

  left-out:
    title: A fault left out of training
    method: The rows of one kind of fault are taken out of the training data, and all others keep
      their labels. Injected faults are steps and ramps, as the synthetic faults of {{ ours }} are,
      so this test favours it.
    table: PR-AUC of each kind of fault against healthy rows. {{ intervals }}
