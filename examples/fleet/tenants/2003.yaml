tenants:
  "2003":
    name: Ótica Central (cliente 2003)
    extends: [retail]
    params:
      cnpj: 06333444000155
      erp_host: 10.3.0.5
      email_domain: oticacentral.example
      stores: [01]

    # Maps merge: this store gains a desk, and keeps the filters that the blueprint gave it.
    groups:
      Loja 01:
        desks: [Comercial, Financeiro]
        tables:
          DW Comercial/Resumo: { filters: { LOJA: 01 } }
          DW Financeiro/Resumo: { filters: { LOJA: 01 } }
      Regionais: { deleted: true }
