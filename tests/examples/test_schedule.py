import re

from examples import schedule


def test_the_best_schedule_has_every_job_and_takes_as_long_as_is_said(server, monkeypatch, capsys):
    monkeypatch.setenv("NEXTBEST_URL", server.url)
    schedule.main(["--trials", "10"])
    *_, length, best = capsys.readouterr().out.splitlines()
    heat, jobs = re.fullmatch(r"At (\d+) °C: (.+)", best).groups()
    assert sorted(jobs.split(", ")) == sorted(schedule.JOBS)
    assert f" {schedule.day_length(jobs.split(', '), int(heat)):.0f} minutes" in length
