# How the Snakemake workflow catalog is to show this workflow's use.
usage:
  mandatory-flags:
    desc: >-
      Run it in a clone. Its jobs import its scripts, so it cannot be deployed from a URL.
      Add `--config preset=smoke` to see in a minute or two whether everything works.
    flags: "--sdm conda"
  software-stack-deployment:
    conda: true
    apptainer: false
    apptainer+conda: false
  report: true
