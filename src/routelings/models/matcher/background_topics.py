"""General topics that represent "anything else". They are the same for every prompt and belong to no label."""

import re
from functools import cache

from routelings.classifier.encoder import Vectors
from routelings.models.matcher.encoder import get_encoder, get_encoder_name

_TOPIC_LIST = """
food, restaurants, recipes, desserts, vegetarian food, coffee and tea, wine and beer, drinking water, groceries,
bars and nightlife, parties, weddings, festivals, public holidays, concerts, music, theatre, films, television, books,
poems, art, museums, architecture, landmarks, history, religion, culture, customs and manners, photography,
video games, toys, hobbies, things to do, places to visit, team sports, water sports, winter sports, fitness, hiking,
cycling, fishing, beaches, mountains, parks, wildlife, pets, gardening, farming, astronomy, science, arithmetic,
units of measure, geography, countries and cities, population, neighbourhoods, maps and directions, time zones,
calendars and dates, opening hours, illness, medicine, vaccines, doctors, sleep, mental health, beauty and spas,
disability, emergencies, safety, crime, scams, police, laws, government, politics, war, news, passports and visas,
immigration, taxes, currency, cash, prices and budgets, banking, investing, insurance, bills, refunds, shopping,
markets, gifts, deliveries, post, clothes, laundry, cleaning, furniture, home repairs, housing, electricity, phones,
internet, apps, computers, software bugs, passwords, programming, social media, email, jobs, business, meetings,
school, languages, translation, spelling, writing, children, family, friends, dating, famous people, cars, driving,
public transport, flights, hotels, weather, advice, recommendations, trivia, jokes, greetings, thanks, goodbyes
"""
BACKGROUND_TOPICS = tuple(re.split(r",\s", _TOPIC_LIST.strip()))


def get_topic_vectors() -> Vectors:
    return _encode_topics(get_encoder_name())


@cache
def _encode_topics(encoder_name: str) -> Vectors:
    return get_encoder(encoder_name).encode_texts(BACKGROUND_TOPICS)
