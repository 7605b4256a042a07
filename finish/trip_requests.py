"""TripMate booking requests for p16, model-written and model-labelled, and the cities that TripMate serves."""

CITIES = frozenset(
    {
        *("Amsterdam", "Athens", "Berlin", "Brussels", "Budapest", "Dublin", "Geneva", "Helsinki", "Krakow"),
        *("Lisbon", "London", "Madrid", "Milan", "Munich", "Naples", "Oslo", "Paris", "Porto", "Prague"),
        *("Riga", "Rome", "Seville", "Vienna", "Warsaw", "Zurich"),
    }
)

# The expected (origin, destination) of each request. Only the comparison reads it; the router never does.
EXPECTED_TRIPS = {
    "A flight from Berlin to Lisbon, please.": ("Berlin", "Lisbon"),
    "Book a train from Vienna to Prague on Friday.": ("Vienna", "Prague"),
    "I live in Oslo and want to visit Rome.": ("Oslo", "Rome"),
    "Get me to Madrid. I am in Dublin.": ("Dublin", "Madrid"),
    "Paris to Athens, two adults": ("Paris", "Athens"),
    "We leave Munich on Monday for Porto.": ("Munich", "Porto"),
    "My sister Anna flies from Warsaw to London with Ryanair.": ("Warsaw", "London"),
    "Any cheap seats from Zurich to Naples in May?": ("Zurich", "Naples"),
    "From Helsinki, what is the fastest way to Riga?": ("Helsinki", "Riga"),
    "After the conference in Geneva I need to get home to Milan.": ("Geneva", "Milan"),
    "One way, Brussels to Seville, window seat.": ("Brussels", "Seville"),
    "Is there a night bus from Budapest to Krakow?": ("Budapest", "Krakow"),
}
