# Input:  the machine, data/records/ and data/preprocessed/
# Output: measurements in .tfdyno/store/
#
# A study's declared output is an empty file that says "no case failed". One that reads no data
# still waits for it, so that a bad source ends the run in seconds.


checkpoint take_fingerprint:
    output:
        wiring.places.fingerprint,
    log:
        ".tfdyno/logs/{target}/take_fingerprint.log",
    conda:
        wiring.environment("report")
    threads: 1
    resources:
        **wiring.resources.on_target("fingerprint"),
    params:
        script=wiring.script("take_fingerprint"),
        settings=wiring.as_json({"again": wiring.config.asked_again}),
        allocation=wiring.places.allocation,
    shell:
        "TFDYNO_LOG={log:q} {params.script} {output:q} --target {wildcards.target:q} "
        "--allocation {params.allocation:q} --settings {params.settings:q}"


rule study_job:
    input:
        ancient(wiring.data_markers),
    output:
        touch(".tfdyno/store/{target}/job-{device}/done"),
    log:
        ".tfdyno/logs/{target}/job-{device}.log",
    conda:
        wiring.study_environment("job")
    threads: wiring.all_cores
    resources:
        **wiring.resources.on_target("timed"),
    params:
        script=wiring.script("study_job"),
        plan=wiring.studies.plan_of("job"),
        allocation=wiring.places.allocation,
    shell:
        "TFDYNO_LOG={log:q} {params.script} --allocation {params.allocation:q} --plan {params.plan:q}"


rule study_kernel:
    input:
        ancient(wiring.data_markers),
    output:
        touch(".tfdyno/store/{target}/kernel-{device}/done"),
    log:
        ".tfdyno/logs/{target}/kernel-{device}.log",
    conda:
        wiring.study_environment("kernel")
    threads: wiring.all_cores
    resources:
        **wiring.resources.on_target("timed"),
    params:
        script=wiring.script("study_kernel"),
        plan=wiring.studies.plan_of("kernel"),
        allocation=wiring.places.allocation,
    shell:
        "TFDYNO_LOG={log:q} {params.script} --allocation {params.allocation:q} --plan {params.plan:q}"


rule study_training:
    input:
        marker(paths.PREPROCESSED),
    output:
        touch(".tfdyno/store/{target}/training-{device}/done"),
    log:
        ".tfdyno/logs/{target}/training-{device}.log",
    conda:
        wiring.study_environment("training")
    threads: wiring.all_cores
    resources:
        **wiring.resources.on_target("timed"),
    params:
        script=wiring.script("study_training"),
        plan=wiring.studies.plan_of("training"),
        allocation=wiring.places.allocation,
    shell:
        "TFDYNO_LOG={log:q} {params.script} --allocation {params.allocation:q} --plan {params.plan:q}"


rule study_training_jax:
    input:
        marker(paths.PREPROCESSED),
    output:
        touch(".tfdyno/store/{target}/training_jax-{device}/done"),
    log:
        ".tfdyno/logs/{target}/training_jax-{device}.log",
    conda:
        wiring.study_environment("training_jax")
    threads: wiring.all_cores
    resources:
        **wiring.resources.on_target("timed"),
    params:
        script=wiring.script("study_training_jax"),
        plan=wiring.studies.plan_of("training_jax"),
        allocation=wiring.places.allocation,
    shell:
        "TFDYNO_LOG={log:q} {params.script} --allocation {params.allocation:q} --plan {params.plan:q}"


rule study_training_torch:
    input:
        marker(paths.PREPROCESSED),
    output:
        touch(".tfdyno/store/{target}/training_torch-{device}/done"),
    log:
        ".tfdyno/logs/{target}/training_torch-{device}.log",
    conda:
        wiring.study_environment("training_torch")
    threads: wiring.all_cores
    resources:
        **wiring.resources.on_target("timed"),
    params:
        script=wiring.script("study_training_torch"),
        plan=wiring.studies.plan_of("training_torch"),
        allocation=wiring.places.allocation,
    shell:
        "TFDYNO_LOG={log:q} {params.script} --allocation {params.allocation:q} --plan {params.plan:q}"


rule study_inference:
    input:
        marker(paths.PREPROCESSED),
    output:
        touch(".tfdyno/store/{target}/inference-{device}/done"),
    log:
        ".tfdyno/logs/{target}/inference-{device}.log",
    conda:
        wiring.study_environment("inference")
    threads: wiring.all_cores
    resources:
        **wiring.resources.on_target("timed"),
    params:
        script=wiring.script("study_inference"),
        plan=wiring.studies.plan_of("inference"),
        allocation=wiring.places.allocation,
    shell:
        "TFDYNO_LOG={log:q} {params.script} --allocation {params.allocation:q} --plan {params.plan:q}"


rule study_pipeline:
    input:
        marker(paths.PREPROCESSED),
    output:
        touch(".tfdyno/store/{target}/pipeline-{device}/done"),
    log:
        ".tfdyno/logs/{target}/pipeline-{device}.log",
    conda:
        wiring.study_environment("pipeline")
    threads: wiring.all_cores
    resources:
        **wiring.resources.on_target("timed"),
    params:
        script=wiring.script("study_pipeline"),
        plan=wiring.studies.plan_of("pipeline"),
        allocation=wiring.places.allocation,
    shell:
        "TFDYNO_LOG={log:q} {params.script} --allocation {params.allocation:q} --plan {params.plan:q}"


rule study_records:
    input:
        marker(paths.RECORDS),
    output:
        touch(".tfdyno/store/{target}/records-{device}/done"),
    log:
        ".tfdyno/logs/{target}/records-{device}.log",
    conda:
        wiring.study_environment("records")
    threads: wiring.all_cores
    resources:
        **wiring.resources.on_target("timed"),
    params:
        script=wiring.script("study_records"),
        plan=wiring.studies.plan_of("records"),
        allocation=wiring.places.allocation,
    shell:
        "TFDYNO_LOG={log:q} {params.script} --allocation {params.allocation:q} --plan {params.plan:q}"


rule study_disk:
    input:
        marker(paths.RECORDS),
    output:
        touch(".tfdyno/store/{target}/disk-{device}/done"),
    log:
        ".tfdyno/logs/{target}/disk-{device}.log",
    conda:
        wiring.study_environment("disk")
    threads: wiring.all_cores
    resources:
        **wiring.resources.on_target("timed"),
    params:
        script=wiring.script("study_disk"),
        plan=wiring.studies.plan_of("disk"),
        allocation=wiring.places.allocation,
    shell:
        "TFDYNO_LOG={log:q} {params.script} --allocation {params.allocation:q} --plan {params.plan:q}"


rule study_limits:
    input:
        ancient(wiring.data_markers),
    output:
        touch(".tfdyno/store/{target}/limits-{device}/done"),
    log:
        ".tfdyno/logs/{target}/limits-{device}.log",
    conda:
        wiring.study_environment("limits")
    threads: wiring.all_cores
    resources:
        **wiring.resources.on_target("timed"),
    params:
        script=wiring.script("study_limits"),
        plan=wiring.studies.plan_of("limits"),
        allocation=wiring.places.allocation,
    shell:
        "TFDYNO_LOG={log:q} {params.script} --allocation {params.allocation:q} --plan {params.plan:q}"


rule study_limits_torch:
    input:
        ancient(wiring.data_markers),
    output:
        touch(".tfdyno/store/{target}/limits_torch-{device}/done"),
    log:
        ".tfdyno/logs/{target}/limits_torch-{device}.log",
    conda:
        wiring.study_environment("limits_torch")
    threads: wiring.all_cores
    resources:
        **wiring.resources.on_target("timed"),
    params:
        script=wiring.script("study_limits_torch"),
        plan=wiring.studies.plan_of("limits_torch"),
        allocation=wiring.places.allocation,
    shell:
        "TFDYNO_LOG={log:q} {params.script} --allocation {params.allocation:q} --plan {params.plan:q}"
