add_subdirectory(hub)
nextok_test(card_test LAYER model SOURCES card_test.cpp LIBRARIES nextok::model_card)
