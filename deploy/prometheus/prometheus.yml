# For the pods of deploy/kubernetes. The alerts expect the job to be named bellwire.
global:
  scrape_interval: 10s
  evaluation_interval: 10s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: bellwire
    dns_sd_configs:
      - names: [bellwire-pods.bellwire.svc.cluster.local]
        type: A
        port: 8470
        refresh_interval: 10s
