# Input:  .tfdyno/store/
# Output: a file in history/ if anything was measured, and results/
#
# The history is not a declared output, so that Snakemake never deletes from it.


rule collect_results:
    input:
        plan.probes,
        lambda wildcards: plan.awaited(checkpoints.take_fingerprint),
    output:
        paths.CURRENT,
    log:
        "logs/collect_results.log",
    localrule: True
    conda:
        "../envs/python.yaml"
    resources:
        machine=1,
    params:
        script=plan.script("collect_results"),
        plan=lambda wildcards: plan.collection(),
    shell:
        "{params.script} {output:q} --plan {params.plan:q} 2>{log:q}"


rule write_tables:
    input:
        paths.CURRENT,
    output:
        results=paths.RESULTS,
        samples=paths.SAMPLES,
    log:
        "logs/write_tables.log",
    localrule: True
    conda:
        "../envs/report.yaml"
    resources:
        machine=1,
    params:
        script=plan.script("write_tables"),
    shell:
        "{params.script} {input:q} {output.results:q} {output.samples:q} 2>{log:q}"


rule write_report:
    input:
        run=paths.CURRENT,
        after=paths.RESULTS,
    output:
        paths.REPORT,
    log:
        "logs/write_report.log",
    localrule: True
    conda:
        "../envs/report.yaml"
    resources:
        machine=1,
    params:
        script=plan.script("write_report"),
    shell:
        "{params.script} {input.run:q} {output:q} 2>{log:q}"
