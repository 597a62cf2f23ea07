# One notification for each event, and none for `info`. Put your own receiver in place of `pager`.

route:
  receiver: pager
  group_by: [alertname, group]
  group_wait: 1m
  routes:
    - matchers: ['alertname=~"Cloudvigil.*"', 'severity="info"']
      receiver: nobody

receivers:
  - name: nobody
  - name: pager
    webhook_configs: [{url: "http://localhost:8080/page"}]
