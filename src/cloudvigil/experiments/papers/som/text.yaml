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

claims:
  no-trend:
    where: Table {{ sweep.table }}
    statement: The map's size barely changes accuracy.
    paper: no figure survives.
    rule: Mean accuracy spans less than {{ small }} over the sizes.
  trend:
    where: Table {{ sweep.table }}
    statement: Accuracy falls markedly as the {{ sweep.title }} shrinks from {{ "%g" % sweep.best }}.
    paper: no figure survives.
    rule: >
      {{ "%g" % sweep.best }} beats the smallest value clearly and by {{ small }} or more, and no
      value clearly beats it. "Clearly" means that the paired 95 % interval excludes zero.
  disk-hog:
    where: Tables 4-6
    statement: A disk hog, a kind of fault never seen in training, is detected well.
    paper: no figure survives.
    rule: On the 13 x 13 map, its AUC is at most {{ tolerated }} below that of the three main faults.
  disk-trend:
    where: Table {{ sweep.table + 3 }}
    statement: Table {{ sweep.table }}'s finding repeats on the disk hog.
    paper: no figure survives.
    rule: As for Table {{ sweep.table }}.
  most-sensitive:
    where: Fig 3
    statement: DA_SOM is more sensitive than k-NN and k-M at any false-alarm rate.
    paper: no figure survives.
    rule: Its AUC is clearly the highest, and its mean recall is the highest for each of the three
      faults at 1, 2, 5, 10 and 20 % false alarms.
  leak-hardest:
    where: Fig 3
    statement: All three methods do worst on the memory leak.
    paper: no figure survives.
    rule: For each model, the leak's AUC is clearly below that of both hogs.
  scores-faster-than-k-nn: &cost
    where: Cost
    statement: Detection is far cheaper than k-NN's.
    paper: argued, not measured.
    rule: On the largest training set, {{ rival }}'s time over ours is clearly above {{ least }}.
  scores-as-fast-as-k-means:
    <<: *cost
    statement: Detection is at least on a par with k-M's.
  trains-faster-than-k-means:
    <<: *cost
    statement: Training is cheaper than k-M's.
  contamination:
    where: Set-up
    statement: Faults may be present while the map is trained.
    paper: a few VMs carry a fault during training.
    rule: With the most contamination tried, recall at 1 % false alarms falls by under {{ tolerated }}.
  domains-beat-one-map:
    where: Domains
    statement: One map per domain detects better than one map for all VMs.
    paper: its premise; not tested there.
    rule: It is clearly ahead, paired by seed for injected faults and by machine for real ones.
  domains-match-own-maps:
    where: Domains
    statement: One map per domain can stand in for one map per VM.
    paper: its premise; not tested there.
    rule: The paired 95 % interval rules out a loss of {{ small }} or more.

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
    title: Against k-NN and k-M (Fig 3)
    method: >
      The paper's set-up: CPU, memory and network; a small sample of the fleet's rows, each used
      once, less those held out for the threshold; one model for all VMs. A leak is labelled from
      its first row. {{ "%.0f" % (100 * share) }} % of the test rows are faulty, so a detector that
      never fires has an accuracy of {{ "%.2f" % (1 - share) }}.
    roc: "Fig 3: ROC curves by fault. {{ intervals }}"
    table: The three main faults together.

  parameters:
    title: Parameters (Tables 1-6)
    method: >
      The paper's three sweeps, in its own set-up. It reports a disk hog as well detected although
      no disk metric is among its inputs, so that fault is tried with and without one. Without one,
      only the side effects that we give it can show: some CPU and memory. The verdicts use
      accuracy, as the paper does; normal rows dominate it, so AUC is shown too.
    accuracy: >
      Tables 1-6: accuracy. {{ intervals }} Fewer rows carry the disk hog, which by itself lifts its
      accuracy.
    roc_auc: "Tables 1-6: ROC AUC. {{ intervals }}"
    main-faults: "Table {{ sweep.table }}: {{ sweep.title }}."
    disk-hog-unread: "Table {{ sweep.table + 3 }}: the same on the disk hog, without a disk metric."
    disk-hog-read: "Table {{ sweep.table + 3 }}: the same on the disk hog, with a disk metric."

  contamination:
    title: Faults in the training data
    method: The paper injects faults while it trains. Neurons can then settle on the faults, which
      come to look normal. The second model leaves thinly used patches of the map out of Eq 10.
    chart: Recall against contamination. {{ intervals }}
    table: The same as a table.

  cost:
    title: Cost
    method: CPU seconds on one thread, through the public interface, with three metrics. The
      baselines are scikit-learn's, and k-NN searches a tree, not every sample, so these figures
      compare implementations as well as methods.
    chart: Cost against the size of the training set. {{ intervals }}
    table: The same as a table.
