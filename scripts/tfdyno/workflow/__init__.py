"""What ties the library to Snakemake: the plan that the rules read, and the frame of each job."""
