# Input:  the machine, data/records/ and data/preprocessed/
# Output: measurements in .tfdyno/store/
#
# The store is not a declared output, because Snakemake deletes those before a retry. A study's
# declared output is an empty file that says "no case failed".

STUDY_COMMAND = (
    "{params.script} --target {wildcards.target:q} --device {wildcards.device:q} "
    "--settings {params.settings:q} --trigger {params.trigger:q} 2>{log:q}"
)


checkpoint take_fingerprint:
    output:
        plan.probe,
    log:
        "logs/{target}/take_fingerprint.log",
    conda:
        "../envs/python.yaml"
    resources:
        machine=1,
    params:
        script=plan.script("take_fingerprint"),
        settings=plan.as_json(plan.probe_settings),
    shell:
        "{params.script} {output:q} --target {wildcards.target:q} "
        "--settings {params.settings:q} 2>{log:q}"


rule study_kernel:
    input:
        ancient(plan.data_to_prepare),
    output:
        touch(expand(paths.DONE, study="kernel", allow_missing=True)),
    log:
        expand(paths.JOB_LOG, study="kernel", allow_missing=True),
    conda:
        lambda wildcards: plan.environment("kernel", **wildcards)
    threads: workflow.cores
    resources:
        machine=WHOLE_MACHINE,
    params:
        script=plan.script("study_kernel"),
        settings=lambda wildcards: plan.settings_json("kernel", wildcards.target),
        trigger=lambda wildcards: plan.trigger("kernel", **wildcards),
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
        lambda wildcards: plan.environment("training", **wildcards)
    threads: workflow.cores
    resources:
        machine=WHOLE_MACHINE,
    params:
        script=plan.script("study_training"),
        settings=lambda wildcards: plan.settings_json("training", wildcards.target),
        trigger=lambda wildcards: plan.trigger("training", **wildcards),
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
        lambda wildcards: plan.environment("pipeline", **wildcards)
    threads: workflow.cores
    resources:
        machine=WHOLE_MACHINE,
    params:
        script=plan.script("study_pipeline"),
        settings=lambda wildcards: plan.settings_json("pipeline", wildcards.target),
        trigger=lambda wildcards: plan.trigger("pipeline", **wildcards),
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
        lambda wildcards: plan.environment("records", **wildcards)
    threads: workflow.cores
    resources:
        machine=WHOLE_MACHINE,
    params:
        script=plan.script("study_records"),
        settings=lambda wildcards: plan.settings_json("records", wildcards.target),
        trigger=lambda wildcards: plan.trigger("records", **wildcards),
    shell:
        STUDY_COMMAND
