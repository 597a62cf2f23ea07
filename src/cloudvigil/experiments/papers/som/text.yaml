# The words of the SOM paper's report. Each entry is a Jinja template.

introduction:
  - Liu, Chen, Zhou and Wu, "An Anomaly Detection Algorithm of Cloud Platform Based on
    Self-Organizing Maps", Mathematical Problems in Engineering, 2016 (DOI 10.1155/2016/3570305).
    VMs that run alike are grouped into detection domains, each domain gets one self-organising map,
    and a reading far from every neuron is abnormal.
  - The paper's data are private, and the text available to us has lost its formulas, tables and
    figures. The equations are therefore reconstructed from its prose, the grids of settings are
    ours, and its findings are tested as directions, not digits. Its faults are injected here into
    simulated and real traces, at severities from subtle to blatant. Every test period follows its
    training period, and no threshold sees test data.

phrases:
  lost: its figures are lost, so only the direction is known.

claims:
  most-sensitive:
    where: Fig 3
    statement: Its maps (DA_SOM) catch more faults than k-NN and k-means at any false-alarm rate.
    paper: "{{ lost }}"
    rule: The lead in the share of faulty rows caught, over each rival at 1, 2, 5, 10 and 20 % false
      alarms, paired by seed. The margin is {{ margin }}.
    headline: least lead in the share of faulty rows caught
  leak-hardest:
    where: Fig 3
    statement: All three methods do worst on the memory leak.
    paper: "{{ lost }}"
    rule: For each model, the ROC AUC on each hog minus that on the leak. The margin is {{ margin }}.
    headline: least gap in ROC AUC between a hog and the leak
  no-trend:
    where: Table {{ sweep.table }}
    statement: The map's size barely matters.
    paper: "{{ lost }}"
    rule: No size loses more than {{ margin }} of ROC AUC to another. The paper uses accuracy, which
      the normal rows dominate.
  trend:
    where: Table {{ sweep.table }}
    statement: Detection gets markedly worse as the {{ sweep.title }} shrinks from
      {{ "%g" % sweep.best }}.
    paper: "{{ lost }}"
    rule: The ROC AUC at {{ "%g" % sweep.best }} minus that at the smallest value tried, paired by
      seed. The margin is {{ margin }}.
    headline: ROC AUC lost at the smallest {{ sweep.title }}
  disk-hog:
    where: Tables 4-6
    origin: &disk "{{ 'ours' if disk else 'paper' }}"
    statement: A disk hog, a kind of fault never seen in training, is detected well
      {{ "with" if disk else "without" }} a disk metric.
    paper: &unread "{{ 'its model reads no disk metric.' if disk else lost }}"
    rule: The ROC AUC of the 13 x 13 map, minus the {{ good }} that we take for "well".
  disk-trend:
    where: Table {{ sweep.table + 3 }}
    origin: *disk
    statement: The finding on the {{ sweep.title }} repeats on the disk hog,
      {{ "with" if disk else "without" }} a disk metric.
    paper: *unread
    rule: As for Table {{ sweep.table }}.
  scores-faster-than-k-nn: &cost
    where: Cost
    statement: Detection is far cheaper than k-NN's.
    paper: argued, not measured.
    rule: The share of the CPU time of {{ rival }} that is saved, on the largest training set. The
      margin is {{ saving | abs }} %.
  scores-as-fast-as-k-means:
    <<: *cost
    statement: Detection is on a par with that of k-means.
  trains-faster-than-k-means:
    <<: *cost
    statement: Training is cheaper than that of k-means.
  contamination:
    where: Set-up
    origin: ours
    statement: Faults may be present while the map is trained.
    paper: a few VMs carry a fault during training, but the effect is not measured.
    rule: With the most contamination tried, recall at 1 % false alarms loses no more than
      {{ tolerated }}.
  domains-beat-one-map: &domains
    where: Domains
    origin: ours
    statement: One map per domain detects better than one map for all VMs.
    paper: its premise, which it does not test.
    rule: The lead, paired by seed for injected faults and by machine for real ones. The margin is
      {{ margin }}.
  domains-match-own-maps:
    <<: *domains
    statement: One map per domain can stand in for one map per VM.
    rule: It loses no more than {{ margin }}.

sections:
  real-incidents:
    title: Real incidents
    method: Server telemetry with the incidents that its makers labelled. Each model is fitted once
      per machine on the training part and scores the test part. VUS-PR is TSB-AD's variant, with no
      point adjustment. An alert here is any run of rows above the threshold, with no debouncing and
      no adaptation to drift. som-per-vm and the baselines named -z scale metrics by z-score, and
      som-min-max by their training range.
    scores: Scores of {{ model }} on each set's median machine. Incidents are shaded.
    table: One fit per machine.
    machines: VUS-PR of each machine, averaged over seeds.

  domains:
    title: Detection domains
    method: The paper's premise is that alike VMs can share a map, yet its experiments appear to use
      a single domain. Here each fleet gets one map for all, one per domain (chosen by k-medoids and
      silhouette) and one per VM, trained on the whole training period.
    injected: Injected faults.
    real: Real incidents, one fit per fleet.

  baselines:
    title: Against k-NN and k-means (Fig 3)
    method: >
      The paper's set-up: CPU, memory and network; a few consecutive rounds of the fleet's readings,
      each used once, less those held out for the threshold. DA_SOM has one map for each group of
      alike VMs, and each rival one model for all. A leak is labelled from
      its first row. {{ "%.0f" % (100 * share) }} % of the test rows are faulty, so a detector that
      never fires has an accuracy of {{ "%.2f" % (1 - share) }}.
    roc: "The share of faulty rows caught against the share of normal rows flagged, by fault (Fig 3). {{ intervals }}"
    table: The three main faults together.

  parameters:
    title: Parameters (Tables 1-6)
    method: >
      The paper's three sweeps, in its own set-up. It reports a disk hog as well detected although
      no disk metric is among its inputs, so that fault is tried with and without one. Without one,
      only the side effects that we give it can show: some CPU and memory. The paper reports
      accuracy, which normal rows dominate, so the verdicts use ROC AUC.
    accuracy: >
      Accuracy against each of the map's settings (Tables 1-6). {{ intervals }} Fewer rows carry the disk hog, which by itself lifts its
      accuracy.
    roc_auc: "ROC AUC against each of the map's settings (Tables 1-6). {{ intervals }}"
    main-faults: "The three main faults, by {{ sweep.title }} (Table {{ sweep.table }})."
    disk-hog-unread: "The disk hog without a disk metric, by {{ sweep.title }} (Table {{ sweep.table + 3 }})."
    disk-hog-read: "The disk hog with a disk metric, by {{ sweep.title }}."

  contamination:
    title: Faults in the training data
    method: The paper injects faults while it trains. Neurons can then settle on the faults, which
      come to look normal. The second model ignores thinly used patches of the map when it scores.
    chart: Recall against contamination. {{ intervals }}
    table: The same as a table.

  cost:
    title: Cost
    method: CPU seconds on one thread, through the public interface, with three metrics. The
      baselines are scikit-learn's, and k-NN searches a tree, not every sample, so these figures
      compare implementations as well as methods.
    chart: Cost against the size of the training set. {{ intervals }}
    table: The same as a table.
