-- PostgreSQL's parser keeps a path, an address or a Chinese sentence as one token, drops what looks
-- like an XML tag, and depends on the database's locale. So it is given only lower-case words and spaces.
-- This runs for every row written: each step that plain prose does not need stands behind a cheap test.
CREATE FUNCTION pgmemory.lexemes(content text, language text) RETURNS tsvector
LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE
SET search_path = pg_catalog, pg_temp
AS $function$
DECLARE
    -- Thai, Lao, Myanmar, Khmer, kana, Han and Hangul: scripts in which spaces do not end words.
    unspaced CONSTANT text := '\u0e01-\u0eff\u1000-\u109f\u1780-\u17ff\u3005-\u3007\u3041-\u30fa\u30fc-\u30ff'
        '\u3400-\u9fff\uac00-\ud7a3\uf900-\ufaff\U00020000-\U0003ffff';
    -- Punctuation, symbols and emoji, which the parser takes for letters where the locale is C.
    symbols CONSTANT text := '[\u0080-\u00bf\u00d7\u00f7\u02bc\u0589\u05be\u060c\u061b\u061f\u06d4\u0964\u0965'
        '\u2000-\u2bff\u2e00-\u2e7f\u3000-\u3004\u3008-\u3020\u30fb\ue000-\uf8ff\ufe00-\ufe6f\ufeff-\uffff'
        '\U0001f000-\U0001faff\U000e0000-\U0010ffff]+';
    -- Accents, and the optional vowel marks of Hebrew and Arabic.
    accents CONSTANT text := '[\u0300-\u036f\u0591-\u05c7\u064b-\u0652]+';
    punctuation CONSTANT text := '[\u0001-\u001f!-/:-@[-`{-\u007f]+';
    config CONSTANT regconfig := 'pg_catalog.' || quote_ident(language);
    words text COLLATE "C" := left(content, 100000);
    letters text[];
    verbatim text[] := '{}';  -- Lexemes that bypass the parser.
BEGIN
    IF octet_length(words) > length(words) THEN
        words := regexp_replace(replace(words, U&'\00ad', ''), '[\u2000-\u206f\u2122\U0001f000-\U0001faff]+', ' ', 'g');
    END IF;

    IF octet_length(words) > length(words) THEN
        -- Normalising is quadratic in the length of a run of combining marks.
        IF length(words) > 1000 THEN
            words := regexp_replace(words, '[^\u0001-\u007f\u3041-\u3096\u30a1-\u9fff]{255}', '\& ', 'g');
        END IF;
        -- NFKD parts letters from their accents and undoes ligatures and full-width forms.
        words := regexp_replace(left(normalize(words, NFKD), 300000), symbols, ' ', 'g');
        IF words ~ '[\u00c6-\u0556]' THEN
            words := translate(
                words,
                'ØøŁłĐđÐðĦħıƏÆŒÞςΑΒΓΔΕΖΗΘΙΚΛΜΝΞΟΠΡΣΤΥΦΧΨΩАБВГДЕЖЗИКЛМНОПРСТУФХЦЧШЩЪЫЬЭЮЯЂЄЅІЈЉЊЋЏҐ',
                'oollddddhhiəæœþσαβγδεζηθικλμνξοπρστυφχψωабвгдежзиклмнопрстуфхцчшщъыьэюяђєѕіјљњћџґ');
        END IF;
        words := replace(replace(words, 'ẞ', 'ss'), 'ß', 'ss');
        words := replace(replace(replace(words, 'æ', 'ae'), 'œ', 'oe'), 'þ', 'th');
        words := replace(words, U&'\0438\0306', U&'\0439');  -- Cyrillic short i is a letter of its own.

        -- Stemmers know endings by their accents (French -ée, Spanish -ción), so those stems are kept too.
        IF language NOT IN ('english', 'simple') AND words ~ accents THEN
            verbatim := ARRAY(
                SELECT regexp_replace(normalize(stem, NFD), accents, '', 'g')
                FROM regexp_split_to_table(regexp_replace(lower(left(words, 60000)), punctuation, ' ', 'g'), ' ') AS word,
                     unnest(tsvector_to_array(to_tsvector(config, normalize(left(word, 100), NFC)))) AS stem
                WHERE word ~ accents AND word !~ ('[' || unspaced || ']'));
        END IF;
        words := left(normalize(regexp_replace(words, accents, '', 'g'), NFC), 100000);

        -- A tsvector ends at 1 MB, and a character of an unspaced script is stored three times.
        IF octet_length(words) > 200000 THEN
            words := left(words, 60000);
        END IF;
        IF words ~ ('[' || unspaced || ']') THEN
            letters := string_to_array(regexp_replace(words, '[^' || unspaced || ']+', ' ', 'g'), NULL);
            verbatim := verbatim || ARRAY(
                SELECT gram
                FROM unnest(letters, letters[2:]) AS pair (letter, following),
                     unnest(ARRAY[letter, letter || nullif(following, ' ')]) AS gram
                WHERE letter <> ' ' AND gram IS NOT NULL);
            words := regexp_replace(words, '[' || unspaced || ']+', ' ', 'g');
        END IF;
    END IF;

    -- The parser refuses, with a notice, a word of 2 kB.
    IF octet_length(words) >= 255 AND words ~ '[0-9A-Za-z\u0080-\U0010ffff]{255}' THEN
        words := regexp_replace(words, '[0-9A-Za-z\u0080-\U0010ffff]{255}', '\& ', 'g');
    END IF;

    -- A compound is found whole and by its parts: main.py, 10.0.0.1, user_id, e-mail, getUserName.
    IF words ~ '[0-9A-Za-z][-_.][0-9A-Za-z]|[a-z][A-Z]|[0-9A-Z][A-Z][a-z][a-z]' THEN
        SELECT verbatim || array_agg(lower(compound)) FILTER (WHERE compound LIKE '%.%'),
               concat_ws(' ', words, string_agg(
                   CASE WHEN compound ~ '[-_]' THEN translate(compound, '-_', '')
                        ELSE regexp_replace(compound, '([a-z])(?=[A-Z])|([0-9A-Z])(?=[A-Z][a-z][a-z])', '\& ', 'g')
                   END, ' ') FILTER (WHERE compound NOT LIKE '%.%'))
        INTO verbatim, words
        FROM unnest(ARRAY[
                 '[0-9A-Za-z]+(?:\.[0-9A-Za-z]+)+',
                 '[0-9A-Za-z]+(?:[-_][0-9A-Za-z]+)+',
                 '[0-9A-Za-z]*(?:[a-z][A-Z]|[0-9A-Z][A-Z][a-z][a-z])[0-9A-Za-z]*']) AS pattern,
             regexp_matches(words, pattern, 'g') AS matched,
             unnest(matched) AS compound
        WHERE length(compound) <= 100;
    END IF;

    words := regexp_replace(lower(words), punctuation, ' ', 'g');
    IF verbatim = '{}' THEN
        RETURN to_tsvector(config, words);
    END IF;
    RETURN to_tsvector(config, words) || array_to_tsvector(array_remove(verbatim, ''));
END
$function$;

COMMENT ON FUNCTION pgmemory.lexemes(text, text) IS
'The searchable words of a text, stemmed by the pg_catalog text-search configuration that `language` names. '
'Case and accents are folded; paths, addresses and identifiers are split; Chinese, Japanese, Korean and Thai '
'are indexed by characters and their pairs. Reads the first 100,000 characters (60,000 if those exceed 200 kB).';
