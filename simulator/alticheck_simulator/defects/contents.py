"""Results that lack what the table of tools promises."""

from alticheck_simulator.defects.declaring import Topic

topic = Topic("contents")
