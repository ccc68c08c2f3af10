"""Java classes that a real broker loads."""

import subprocess

from tools.broker import JARS, download


def plug_in(node, name, source):
    """Compile the class, with the compiler that the Java runtime has, for the broker to find."""
    if not JARS.exists():
        download()
    node.folder.mkdir(exist_ok=True)
    (path := node.folder / f"{name}.java").write_text(source)
    compiler = ["java", "-m", "jdk.compiler/com.sun.tools.javac.Main"]
    subprocess.run([*compiler, "-cp", *JARS.glob("kafka-clients-*"), path], check=True)
    node.java[node.java.index("-cp") + 1] += f":{node.folder}"
