"""The public datasets: whom to cite, on what terms, where they are, and how they are imported."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from mobility.datasets.filters import LITERATURE_MIN_VISITS
from mobility.datasets.model import SPLITS

FOURSQUARE = (
    "Foursquare check-ins: Yang, Zhang, Zheng and Yu, IEEE Trans. SMC: Systems 45(1), 2015. "
    "The publisher asks for a citation and states no licence."
)
GOWALLA = "Gowalla check-ins: Cho, Myers and Leskovec, KDD 2011. Cite that paper when you use them."
YJMOB = (
    "YJMob100K and HuMob: Yabe et al., Scientific Data 11:397, 2024. YJMob100K is CC BY 4.0. "
    "The place and the dates are withheld on purpose: do not try to identify them."
)
GEOLIFE = "GeoLife: Zheng et al., WWW 2009. For non-commercial use, and not to be redistributed."
SHANGHAI = "Shanghai ISP: Feng et al., WWW 2019. For academic use only, and not to be redistributed."
STEPS = "Massive-STEPS: Wongso, Xue and Salim, arXiv 2505.11239, 2025. Apache-2.0."
GETNEXT = f"Split by GETNext: Yang, Liu and Zhao, SIGIR 2022. {FOURSQUARE}"

PAPER_USERS = 100  # AgentMob takes the most active
SHANGHAI_BY_HAND = (
    "Shanghai ISP cannot be downloaded from here. Get the data folder of https://github.com/vonfeng/DPLink "
    "and import that."
)


@dataclass(frozen=True)
class Download:
    file: str
    url: str
    checksum: str | None = None  # "sha256:...", "md5:...", or "git:..." for the id of a git blob
    opening: bytes = b""  # how a file with no checksum starts, unless it is gzip


@dataclass(frozen=True)
class Published:
    title: str
    credit: str
    downloads: tuple[Download, ...]
    options: Mapping[str, Any] = field(default_factory=dict)
    remark: str = ""


def _foursquare(city: str, member: str) -> Published:
    archive = Download(
        "dataset_tsmc2014.zip",
        "http://www-public.imtbs-tsp.eu/~zhang_da/pub/dataset_tsmc2014.zip",
        "sha256:cbe3fdab373d24b09b5fc53509c8958c77ff72b6c1a68589ce337d4f9a80235b",
    )
    remark = "Ten months of check-ins, from https://sites.google.com/site/yangdingqi/home/foursquare-dataset"
    options = {"member": member, "min_visits": LITERATURE_MIN_VISITS}
    return Published(f"Foursquare {city}", FOURSQUARE, (archive,), options, remark)


def _zenodo(file: str, md5: str) -> Download:
    return Download(file, f"https://zenodo.org/api/records/10836269/files/{file}/content", f"md5:{md5}")


_STEPS = (
    "Tokyo, Bandung, Beijing, Istanbul, Jakarta, Kuwait City, Melbourne, Moscow, New York, Palembang, "
    "Petaling Jaya, Sao Paulo, Shanghai, Sydney, Tangerang"
)
STEPS_CITIES = {f"steps-{city.lower().replace(' ', '-')}": city for city in _STEPS.split(", ")}


def _steps(city: str) -> Published:
    home = f"https://huggingface.co/datasets/CRUISEResearchGroup/Massive-STEPS-{city.replace(' ', '-')}"
    files = [f"{city.lower().replace(' ', '_')}_checkins_{split}.csv" for split in SPLITS]
    downloads = tuple(Download(file, f"{home}/resolve/main/{file}", opening=b"trail_id,") for file in files)
    remark = "Openly licensed check-ins in 15 cities, with their own split. Tokyo is under 3 MB."
    return Published(f"Massive-STEPS {city}", STEPS, downloads, remark=remark)


PUBLISHED = {
    **{source: _steps(city) for source, city in STEPS_CITIES.items()},
    "nyc": _foursquare("New York", "NYC"),
    "getnext-nyc": Published(
        "New York, as GETNext split it",
        GETNEXT,
        (
            Download(
                "GETNext-NYC.zip",
                "https://raw.githubusercontent.com/songyangme/GETNext/"
                "2714a57b5c009db2605dbb8af2eee7f424da09cc/dataset/NYC.zip",
                "git:7b9bffe24d5c00c27753e67508d6e86e0ea8f41b",
            ),
        ),
        {"member": "NYC_"},
        "The training, validation and test files behind most published figures for New York.",
    ),
    "tky": _foursquare("Tokyo", "TKY"),
    "ca": Published(
        "Gowalla California and Nevada",
        GOWALLA,
        (
            Download(
                "loc-gowalla_totalCheckins.txt.gz",
                "https://snap.stanford.edu/data/loc-gowalla_totalCheckins.txt.gz",
            ),
        ),
        {"min_visits": LITERATURE_MIN_VISITS},
        "For categories, get gowalla_spots_subset1.csv from https://www.yongliu.org/datasets.html and give "
        "it as the file of places.",
    ),
    "yjmob": Published(
        "YJMob100K",
        YJMOB,
        (
            _zenodo("yjmob100k-dataset1.csv.gz", "3781f6f03a118b5f639bdb4f94dcfdb8"),
            _zenodo("cell_POIcat.csv.gz", "93af4bb0b417cd20e95fdc1d8f7b459f"),
            _zenodo("POI_datacategories.csv", "fd024e10c1d1dd91356d010413ace390"),
        ),
        {"top_users": PAPER_USERS},
        f"A 420 MB download, of which the {PAPER_USERS} most active users are kept.",
    ),
    "geolife": Published(
        "GeoLife GPS tracks",
        GEOLIFE,
        (
            Download(
                "geolife-1.3.zip",
                "https://download.microsoft.com/download/F/4/8/F4894AA5-FDBC-481E-9285-D5F8C4C4F039/"
                "Geolife%20Trajectories%201.3.zip",
                "sha256:1107c5ac064d0a23c8d021a8736a77e53abc75b227062e6260342c6a8d86bdb6",
            ),
        ),
        remark="A 313 MB download. Fixes become hourly slots on a 500 m grid.",
    ),
}
