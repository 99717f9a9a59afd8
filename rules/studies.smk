# Input:  the machine, data/records/ and data/preprocessed/
# Output: measurements in .tfdyno/store/
#
# The store is not a declared output, because Snakemake deletes those before a retry. A study's
# declared output is an empty file that says "no case failed".

STUDY_COMMAND = (
    "{params.script} --target {wildcards.target:q} --device {wildcards.device:q} "
    "--allocation {params.allocation:q} --settings {params.settings:q} "
    "--trigger {params.trigger:q} 2>{log:q}"
)


checkpoint take_fingerprint:
    output:
        plan.probe,
    log:
        "logs/{target}/take_fingerprint.log",
    conda:
        "../envs/python.yaml"
    threads: 1
    resources:
        **plan.resources.on_target("fingerprint"),
    params:
        script=plan.script("take_fingerprint"),
        settings=plan.as_json(plan.probe_settings),
        allocation=lambda wildcards: plan.on[wildcards.target].allocation(),
    shell:
        "{params.script} {output:q} --target {wildcards.target:q} "
        "--allocation {params.allocation:q} --settings {params.settings:q} 2>{log:q}"


rule study_kernel:
    input:
        ancient(plan.data_to_prepare),
    output:
        touch(expand(paths.DONE, study="kernel", allow_missing=True)),
    log:
        expand(paths.JOB_LOG, study="kernel", allow_missing=True),
    conda:
        lambda wildcards: plan.on[wildcards.target].environment("kernel", wildcards.device)
    threads: plan.resources.threads(workflow.cores)
    resources:
        **plan.resources.on_target("timed"),
    params:
        **plan.study_parameters("kernel"),
        script=plan.script("study_kernel"),
    shell:
        STUDY_COMMAND


rule study_training:
    input:
        paths.PREPROCESSED,
    output:
        touch(expand(paths.DONE, study="training", allow_missing=True)),
    log:
        expand(paths.JOB_LOG, study="training", allow_missing=True),
    conda:
        lambda wildcards: plan.on[wildcards.target].environment("training", wildcards.device)
    threads: plan.resources.threads(workflow.cores)
    resources:
        **plan.resources.on_target("timed"),
    params:
        **plan.study_parameters("training"),
        script=plan.script("study_training"),
    shell:
        STUDY_COMMAND


rule study_pipeline:
    input:
        paths.PREPROCESSED,
    output:
        touch(expand(paths.DONE, study="pipeline", allow_missing=True)),
    log:
        expand(paths.JOB_LOG, study="pipeline", allow_missing=True),
    conda:
        lambda wildcards: plan.on[wildcards.target].environment("pipeline", wildcards.device)
    threads: plan.resources.threads(workflow.cores)
    resources:
        **plan.resources.on_target("timed"),
    params:
        **plan.study_parameters("pipeline"),
        script=plan.script("study_pipeline"),
    shell:
        STUDY_COMMAND


rule study_records:
    input:
        paths.RECORDS,
        ancient(plan.data_to_prepare),
    output:
        touch(expand(paths.DONE, study="records", allow_missing=True)),
    log:
        expand(paths.JOB_LOG, study="records", allow_missing=True),
    conda:
        lambda wildcards: plan.on[wildcards.target].environment("records", wildcards.device)
    threads: plan.resources.threads(workflow.cores)
    resources:
        **plan.resources.on_target("timed"),
    params:
        **plan.study_parameters("records"),
        script=plan.script("study_records"),
    shell:
        STUDY_COMMAND
