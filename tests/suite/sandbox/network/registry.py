"""Fills $OUT/www with a registry for each toolchain. Each has one package, which is called `tiny`."""

import hashlib
import io
import json
import os
import tarfile
import zipfile
from pathlib import Path

WWW = Path(os.environ["OUT"]) / "www"
HOST = "http://registry.test"


def put(path: str, content: str | bytes) -> bytes:
    data = content.encode() if isinstance(content, str) else content
    (WWW / path).parent.mkdir(parents=True, exist_ok=True)
    (WWW / path).write_bytes(data)
    return data


def tar(files: dict[str, str]) -> bytes:
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        for name, text in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(text)
            archive.addfile(entry, io.BytesIO(text.encode()))
    return packed.getvalue()


def zipped(files: dict[str, str]) -> bytes:
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return packed.getvalue()


manifest = '[package]\nname = "tiny"\nversion = "1.0.0"\n'
crate = put("cargo/tiny/1.0.0/download", tar({"tiny-1.0.0/Cargo.toml": manifest, "tiny-1.0.0/src/lib.rs": ""}))
put("cargo/config.json", json.dumps({"dl": f"{HOST}/cargo"}))
release = {"name": "tiny", "vers": "1.0.0", "deps": [], "features": {}, "cksum": hashlib.sha256(crate).hexdigest()}
put("cargo/ti/ny/tiny", json.dumps(release))

package = {"name": "tiny", "version": "1.0.0"}
put("npm/tiny.tgz", tar({"package/package.json": json.dumps(package)}))
versions = {"1.0.0": {**package, "dist": {"tarball": f"{HOST}/npm/tiny.tgz"}}}
put("npm/tiny", json.dumps({"name": "tiny", "dist-tags": {"latest": "1.0.0"}, "versions": versions}))

wheel = {
    "tiny.py": "",
    "tiny-1.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: tiny\nVersion: 1.0\n",
    "tiny-1.0.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    "tiny-1.0.dist-info/RECORD": "",
}
put("python/tiny-1.0-py3-none-any.whl", zipped(wheel))
put("python/tiny/index.html", '<a href="../tiny-1.0-py3-none-any.whl">tiny-1.0-py3-none-any.whl</a>')

module = "module example.test/tiny\n"
put("go/example.test/tiny/@v/v1.0.0.info", '{"Version": "v1.0.0"}')
put("go/example.test/tiny/@v/v1.0.0.mod", module)
put("go/example.test/tiny/@v/v1.0.0.zip", zipped({"example.test/tiny@v1.0.0/go.mod": module}))

names = "<groupId>test</groupId><artifactId>tiny</artifactId><version>1</version><packaging>pom</packaging>"
pom = put("maven/test/tiny/1/tiny-1.pom", f"<project><modelVersion>4.0.0</modelVersion>{names}</project>")
put("maven/test/tiny/1/tiny-1.pom.sha1", hashlib.sha1(pom).hexdigest())
