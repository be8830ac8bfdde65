"""toolhone"""
