from pathlib import Path

import torch
from click.testing import CliRunner

from sa_tools.demo import main
from sceneadapt import evaluate, load_run


def test_the_demo_reports_what_its_commands_made_and_can_be_repeated():
    torch.set_num_threads(1)
    arguments = ["--frames", "10", "--size", "96x72", "--steps", "2", "--weights", "none"]
    result = CliRunner().invoke(main, arguments)
    assert result.exit_code == 0, result.output
    assert "$ sa-capture --sim minitown --scene 1 --views A,B" in result.output
    assert load_run("demo/adapted").settings.method == "fixed-camera"
    page = Path("demo/report.html").read_text()
    assert f"{evaluate('demo/adapted', 'demo/minitown/B1').scores.miou:.3f}" in page
    assert page.count("<img") == page.count('<img src="data:') == 2 * 4 + 2 * 3
    assert CliRunner().invoke(main, arguments).output.count("already finished") == 2
    assert "--overwrite" in CliRunner().invoke(main, [*arguments, "--steps", "1"]).output
    assert CliRunner().invoke(main, [*arguments, "--steps", "1", "--overwrite"]).exit_code == 0
