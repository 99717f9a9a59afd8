# For this machine. Snakemake applies it by itself, since it sits beside the Snakefile.
cores: all
keep-going: true
rerun-incomplete: true
scheduler: greedy
