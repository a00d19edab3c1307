"""Tavily's search API: https://docs.tavily.com/documentation/api-reference/endpoint/search"""

from datetime import timedelta

import httpx

from citewell.dates import DateRange
from citewell.records import Result
from citewell.search.providers.base import DAY_TO_YEAR, Capabilities, Search
from citewell.search.providers.service import ApiRequest, HttpProvider, domain_list

# Tavily takes a country by its name.
_COUNTRIES = {
    "AE": "united arab emirates", "AR": "argentina", "AT": "austria", "AU": "australia", "BD": "bangladesh",
    "BE": "belgium", "BR": "brazil", "CA": "canada", "CH": "switzerland", "CL": "chile", "CN": "china",
    "CO": "colombia", "CZ": "czech republic", "DE": "germany", "DK": "denmark", "EG": "egypt", "ES": "spain",
    "FI": "finland", "FR": "france", "GB": "united kingdom", "GR": "greece", "HU": "hungary",
    "ID": "indonesia", "IE": "ireland", "IL": "israel", "IN": "india", "IT": "italy", "JP": "japan",
    "KE": "kenya", "KR": "south korea", "MX": "mexico", "MY": "malaysia", "NG": "nigeria",
    "NL": "netherlands", "NO": "norway", "NZ": "new zealand", "PE": "peru", "PH": "philippines",
    "PK": "pakistan", "PL": "poland", "PT": "portugal", "RO": "romania", "RU": "russia",
    "SA": "saudi arabia", "SE": "sweden", "SG": "singapore", "TH": "thailand", "TR": "turkey",
    "TW": "taiwan", "UA": "ukraine", "US": "united states", "VN": "vietnam", "ZA": "south africa",
}  # fmt: skip


class Tavily(HttpProvider):
    name = "tavily"
    setting = "tavily_api_key"
    default_url = "https://api.tavily.com"
    capabilities = Capabilities(
        domains="list",
        recencies=DAY_TO_YEAR,
        date_range=True,
        languages=True,
        countries=tuple(_COUNTRIES),
        modes=("news",),
        worldwide_modes=("news",),
    )

    def request(self, search: Search) -> ApiRequest:
        dates = search.dates or DateRange()
        # Tavily rejects a range that starts and ends on one day.
        if dates.last and dates.first == dates.last:
            dates = DateRange(dates.first, min(dates.last, search.today) + timedelta(1))
        body = {
            "query": search.short_text,
            "max_results": min(search.count, 20),
            "topic": "news" if search.mode == "news" else "general",
            "include_domains": domain_list(search.allowed),
            "exclude_domains": domain_list(search.denied),
            "time_range": search.recency,
            "start_date": dates.first and str(dates.first),
            "end_date": dates.last and str(dates.last),
            "country": _COUNTRIES.get(search.country or ""),
            "language": search.language,
            "filter_by_language": True if search.language else None,
        }
        return ApiRequest("/search", {"Authorization": f"Bearer {self.key}"}, json=body)

    def check(self, response: httpx.Response) -> None:
        if response.status_code in (432, 433):
            raise self.out_of_credit(response)
        super().check(response)

    def parse(self, response: httpx.Response, search: Search) -> list[Result]:
        rows = response.json()["results"]
        return self.results(search, rows, url="url", title="title", snippet="content", date="published_date")
