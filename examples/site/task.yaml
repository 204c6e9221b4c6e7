---
name: lab
num_nodes: 2
resources:
  cpus: 2+
workdir: examples/site
run: cat /etc/motd && ls
