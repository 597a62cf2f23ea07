# The words of the contrastive paper's report. Each entry is a Jinja template.

introduction:
  - Cheng, "Enhancing Intelligent Anomaly Detection in Cloud Backend Systems through Contrastive
    Learning and Sensitivity Analysis", Journal of Computer Technology and Software 3(4), 2024. An
    encoder and a linear head are trained together, by cross-entropy and by a contrastive loss that
    draws windows of one class together. Its formulas are reconstructed from its prose, and its
    encoder, window and split are our choices.
  - The paper uses Yahoo S5, which may not be redistributed. The data named in each table stand in
    for it, so its findings are tested as directions, not digits. One model is fitted on the earlier
    part of every VM and tested on the later part, with no point adjustment. The paper promises
    detection with few labels, yet its method needs them all; the claims marked Extension are about
    ContrastiveDetector, which does not.

phrases:
  better_rival: against the better of taking unlabelled rows as healthy and leaving them out

claims:
  headline:
    where: Table 1
    statement: The method reaches a high ROC-AUC on Yahoo S5.
    paper: 0.957.
    rule: The 95 % interval over seeds reaches that figure.
  encoders:
    where: Table 1
    statement: It is ahead of an MLP, a 1D-CNN, an LSTM and a Transformer.
    paper: ROC-AUC 0.957 against 0.872, 0.896, 0.911 and 0.928.
    rule: Its ROC-AUC is clearly ahead of each. "Clearly" means that the paired 95 % interval
      excludes zero.
  contrastive-term:
    where: Ablation
    statement: The contrastive term helps.
    paper: implied; it has no ablation.
    rule: Paired by VM, its PR-AUC is clearly ahead of the same encoder's at lambda = 0.
  temperature: &peak
    where: "{{ sweep.where }}"
    statement: The best {{ sweep.title }} is {{ best }}.
    paper: all four metrics peak there.
    rule: It has the best mean {{ heading }}, and is clearly ahead of both ends of the sweep.
  learning-rate:
    <<: *peak
    paper: 1e-5 is too slow and 1e-3 unstable.
  negative-ratio:
    <<: *peak
    paper: F1 is 0.902 there, 0.889 at 0.5 and 0.891 at 4.
  jitter:
    where: Fig 5
    statement: Sampling jitter does little harm.
    paper: ROC-AUC stays between 0.949 and 0.957 up to 30 %.
    rule: At no jitter tried is the mean ROC-AUC {{ tolerance }} below that without any.

  no-labels:
    where: Extension
    statement: With no labels it still finds incidents.
    paper: not tried.
    rule: On the confirming VMs, as for the next five, it is clearly ahead of random scores.
  five-labels:
    where: Extension
    statement: With five labelled incidents and its default encoder, its PR-AUC is {{ gain }} times
      that of the same encoder trained by cross-entropy alone.
    paper: few labels are said to be enough.
    rule: The ratio of the means is at least {{ gain }}, {{ better_rival }}.
  five-labels-cnn:
    where: Extension
    statement: With five labelled incidents and the paper's encoder, its PR-AUC is {{ gain }} times
      that of the same encoder trained by cross-entropy alone.
    paper: few labels are said to be enough.
    rule: The ratio of the means is at least {{ gain }}, {{ better_rival }}. This was added once the
      above was known.
  five-labels-contrastive-term:
    where: Extension
    statement: With five labelled incidents the contrastive term itself helps.
    paper: not tried.
    rule: It is clearly ahead of itself at lambda = 0, which keeps the synthetic faults.
  ahead-of-lightgbm: &ahead
    where: Extension
    statement: With all labels it is ahead of LightGBM on window statistics.
    paper: not tried.
    rule: Its mean PR-AUC is above that of the best variant. A lead whose interval includes zero is
      marked as within noise.
  ahead-of-z-score:
    <<: *ahead
    statement: With all labels it is ahead of the z-score.
  left-out:
    where: Extension
    statement: It finds a kind of fault left out of training better than cross-entropy alone does.
    paper: not tried.
    rule: Its PR-AUC on the kind left out, averaged over kinds, is clearly ahead.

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
    chart: "{{ sweep.where }}: the {{ sweep.title }}, on a balanced test sample. {{ intervals }}"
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
