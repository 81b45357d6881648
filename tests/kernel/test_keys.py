"""The generated M_Key, through the commands and the stock tools. ibsim discards M_Keys, and these adapters do not."""

import re


def test_the_daemon_keys_the_ports_and_a_one_shot_apply_opts_out(boot):
    output = boot("fabctl", "keys.sh").stdout
    assert re.findall(r"^@@ (.*)$", output, re.MULTILINE) == [
        "keyed", "tools read", "daemon plans nothing", "command plans nothing", "opted out"], output
