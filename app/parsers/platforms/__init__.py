"""The registry of platform modules. To add a platform, implement the interface in base.py and list it here."""

from app.parsers.platforms import (
    bluesky,
    discord,
    discourse,
    mastodon,
    matrix,
    meta,
    reddit,
    screener,
    slack,
    telegram,
    twitch,
    x,
    x_archive,
    youtube,
    zeeschuimer,
)
from app.parsers.platforms.base import ArchiveLayout, Platform, TableFormat
from app.parsers.post import JsonObject

# In each list, the first match wins.
PLATFORMS: list[type[Platform]] = [
    zeeschuimer.Zeeschuimer,
    reddit.Reddit,
    x_archive.XArchive,
    x.XApi,
    discord.Discord,
    mastodon.Mastodon,
    mastodon.MastodonArchive,
    bluesky.Bluesky,
    youtube.YouTubeApi,
    youtube.YouTubeDownload,
    telegram.Telegram,
    slack.Slack,
    discourse.Discourse,
    twitch.Twitch,
    matrix.Matrix,
    meta.Messenger,
    meta.Facebook,
    meta.Instagram,
]
_TABLE_FORMATS = [
    screener.TABLE,
    discord.CHAT_EXPORTER_TABLE,
    discord.DATA_PACKAGE_TABLE,
    reddit.TABLE,
    x.TABLE,
    youtube.TAKEOUT_TABLE,
    youtube.DOWNLOADER_TABLE,
    discourse.TABLE,
]
_ARCHIVE_LAYOUTS = [x_archive.ARCHIVE, slack.ARCHIVE, meta.ARCHIVE, mastodon.ARCHIVE, reddit.ARCHIVE]


def detect_platform(values: JsonObject) -> type[Platform] | None:
    for platform in PLATFORMS:
        if platform.matches_record(values):
            return platform
    return None


def detect_table_format(normalized_names: set[str], sample: list[JsonObject]) -> TableFormat | None:
    return next((table for table in _TABLE_FORMATS if table.matches_table(normalized_names, sample)), None)


def detect_archive_layout(member_names: list[str]) -> ArchiveLayout | None:
    return next((layout for layout in _ARCHIVE_LAYOUTS if any(map(layout.marker_pattern.search, member_names))), None)
