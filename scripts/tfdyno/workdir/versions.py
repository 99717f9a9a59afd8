"""The state of the code, the libraries and the user's source files, before any job starts."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from tfdyno import environments
from tfdyno.config.combinations import source_of
from tfdyno.config.sections import Config
from tfdyno.studies import STUDIES, STUDY_PARTS
from tfdyno.studies.fingerprints import code_of, libraries_of
from tfdyno.util.files import digest_files


@dataclass(frozen=True)
class Versions:
    code: Mapping[str, str]  # by study
    locks: Mapping[str, str] = field(default_factory=dict)  # with conda, by environment
    libraries: Mapping[str, dict[str, str]] = field(default_factory=dict)  # without, by part
    source: str = ""

    @classmethod
    def read(cls, config: Config, use_conda: bool) -> "Versions":
        code = {name: code_of(study) for name, study in STUDIES.items()}
        found = source_of(config)
        source = digest_files(found.files) if found.files else found.stamp
        if use_conda:
            names = {name for part in STUDY_PARTS.values() for name in part.environments.values()}
            return cls(code, {name: environments.digest_of(name) for name in names}, {}, source)
        libraries = {name: libraries_of(part) for name, part in STUDY_PARTS.items()}
        return cls(code, {}, libraries, source)

    def software(self, study: str, environment: str) -> dict[str, str]:
        if environment in self.locks:
            return {"conda environment": f"{environment} {self.locks[environment]}"}
        return self.libraries.get(study, {})
